// Stops a server whose clients are connected to it through a pass-through front.
import { valueIn } from '../../../shared/contract/flags.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { favourServers } from '../../../shared/control-plane/members/favour.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { backendOf, type MemberRecord, serverPort } from '../../../shared/host/record.ts';
import { lapseMs, storeRoute } from '../../../shared/host/relay/protocol.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { acceptsConnections } from '../../../shared/system/ports.ts';
import { isBusy } from '../../../shared/system/procfs.ts';
import { becomes, sleep } from '../../../shared/system/time.ts';
import { quiesce } from './abrupt.ts';
import { directClients, noteHarm } from './mishaps.ts';

/** Time for bytes that the relay has already passed on to reach a handler, or a GOAWAY to reach a client. */
const marginMs = 25;
const quietBoundMs = 150;
/** A hold must outlast the signal by this much, for the server to act on it. */
const signalMs = 500;
const mostHolds = 3;
/** For the clients that were held to reach the other slot. */
const reconnectMs = 250;

/** On a loaded host, time alone does not show that a server has dealt with its input. Sleeping threads do. */
async function untilQuiet({ instance }: MemberRecord): Promise<void> {
  await becomes(() => !isBusy(instance.pid), quietBoundMs);
}

/** Brings every busy connection to a state in which a shutdown cannot fail its request. Returns when that lapses. */
async function park(slot: Slot, server: MemberRecord): Promise<number> {
  const { relay, config } = slot.host;
  const route = slot.record.name;
  const leaving = { route, backend: backendOf(slot.record, slot.name), boundMs: config.bounds.park };
  await relay.send('settle', leaving);
  const lapsesAt = performance.now() + leaving.boundMs + lapseMs.park;
  do {
    await relay.send('park', { ...leaving, store: storeRoute(route, slot.name) });
    await untilQuiet(server);
  } while (!(await relay.send('seal', { route })).sealed);
  await sleep(marginMs);
  await untilQuiet(server);
  return lapsesAt;
}

/**
 * Holds the server's clients, and begins again if a pause of this process has let the hold lapse or time out.
 * Returns when the hold lapses, or why there is none, and how many connections the server has.
 */
async function hold(slot: Slot, server: MemberRecord): Promise<{ held: number | string; clients?: number }> {
  for (let tries = 1; ; tries++) {
    const lapsesAt = await (distributionOf(slot.spec).stopsAbruptly
      ? quiesce(slot)
      : park(slot, server)
    ).catch(messageOf);
    const clients = await directClients(slot);
    const hasLapsed = typeof lapsesAt === 'number' && performance.now() + signalMs >= lapsesAt;
    const held = hasLapsed ? 'the hold has lapsed' : lapsesAt;
    if (typeof held === 'number' || tries === mostHolds) return { held, clients };
    slot.host.log.warn({ cluster: slot.record.name, tries }, `could not park: ${held}`);
  }
}

/** Whether a signalled server closes its port before the hold lapses. */
async function closesInTime(slot: Slot, server: MemberRecord, lapsesAt: number): Promise<boolean> {
  const isClosed = async (): Promise<boolean> =>
    !(await acceptsConnections(serverPort(slot.record, slot.name)));
  if (!valueIn(server.args, 'etcd-servers-overrides')) {
    // Its leases do not go around the relay, so a server that has gone quiet may be waiting to delete them.
    await sleep(marginMs);
    await untilQuiet(server);
    if (!(await isClosed()))
      await slot.host.relay.send('answer', { route: slot.record.name }).catch(() => {});
  }
  return becomes(isClosed, lapsesAt - performance.now());
}

/** Signals the server while its clients are held, and lets them go once it is shutting down. `lastCheck` can forbid the signal. */
export async function signalParked(
  slot: Slot,
  server: MemberRecord,
  lastCheck: () => void,
  mishaps: string[],
): Promise<Findings> {
  const { relay, runner } = slot.host;
  let held: { heldMs: number; unparked: number } | undefined;
  let connectionsClosed: number | undefined;
  const endFavour = favourServers(slot);
  const harm = 'so requests may have failed';
  try {
    const { held: lapsesAt, clients } = await hold(slot, server);
    lastCheck();
    runner.signal(server.instance, server.stopSignal);
    connectionsClosed = clients;
    if (typeof lapsesAt === 'string')
      mishaps.push(`the clients of slot ${slot.name} could not be held (${lapsesAt}), ${harm}`);
    else if (!(await closesInTime(slot, server, lapsesAt)))
      mishaps.push(
        `the server in slot ${slot.name} kept its port open for longer than its clients could be held, ${harm}`,
      );
    await untilQuiet(server);
    await sleep(marginMs);
  } finally {
    held = await relay.send('release', { route: slot.record.name }).catch((error) => {
      mishaps.push(
        `the relay was lost while it held the clients of slot ${slot.name} (${messageOf(error)}), ${harm}`,
      );
      return undefined;
    });
    setTimeout(endFavour, reconnectMs).unref();
  }
  noteHarm(slot, { connectionsClosed });
  return held ? { pauseSeconds: held.heldMs / 1000, unparked: held.unparked } : {};
}
