import { busAddress } from '../../bus/address.ts';
import { Bus } from '../../bus/connection.ts';
import { describeCause, jetStreamState } from '../../bus/trouble.ts';
import { hasCode, messageOf } from '../../system/errors.ts';
import type { Logger } from '../../system/log.ts';
import { identify, type ProcessId } from '../../system/procfs.ts';
import { awaitExit } from '../../system/signals.ts';
import { unitName, unitProperties } from '../../system/systemd.ts';
import { tether } from '../../system/tethers.ts';
import { sleep } from '../../system/time.ts';
import { hungAfterMs, untilHung } from '../../system/vigil.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { findProcess } from '../processes.ts';
import { natsHasRoom } from './nats-store.ts';
import { processesOf } from './processes.ts';

const name = 'nats-server';
const lookMs = 2000;

const underSystemd = (layout: Layout): boolean => findInstall(layout)?.runner === 'systemd';

async function findNats(layout: Layout): Promise<ProcessId | undefined> {
  if (!underSystemd(layout)) return findProcess(layout, name);
  const pid = Number((await unitProperties(unitName(layout.root, name), 'MainPID')).MainPID);
  return pid > 0 ? identify(pid) : undefined;
}

/** What a new server would mend, if anything. */
async function ailmentOf(layout: Layout, bus: Bus): Promise<string | undefined> {
  const found = await jetStreamState(bus, hungAfterMs);
  if (found.state === 'silent') return 'NATS does not answer its health check';
  // On a full disk, a new server would fail as this one has.
  return found.state === 'failed' && natsHasRoom(layout) ? describeCause(found.cause) : undefined;
}

async function watchOver(layout: Layout, log: Logger, signal: AbortSignal): Promise<void> {
  const server = await findNats(layout);
  if (!server) return;
  let ailment: string | undefined;
  let bus: Bus | undefined;
  const examine = async (): Promise<string | undefined> => {
    // The library would hold the question while it reconnects, and a refused login would then look like silence.
    if (!bus?.connected) {
      await bus?.close();
      bus = await Bus.connect(busAddress(layout, 'scheduler', {}), 'baton health');
      tether(server, bus.lost);
    }
    return ailmentOf(layout, bus);
  };
  const isWell = async (): Promise<boolean> => {
    // A refused login is a sign of life, and a fault of our own is no reason to end the server.
    ailment = await examine().catch((error) =>
      hasCode(error, 'NotRunning') ? 'NATS does not answer' : undefined,
    );
    return ailment === undefined;
  };
  if (!(await untilHung(server, isWell, signal).finally(() => bus?.close()))) return;
  log.warn({ name }, `${ailment ?? 'NATS does not answer'}: ending it, so that it is started again`);
  await awaitExit(server, 0);
}

/**
 * Ends Baton's own NATS when it hangs, or when its JetStream has stopped storing, which lasts until a restart.
 * `restarter` is who starts it again. If that is not so on this host, or NATS runs elsewhere, this does nothing.
 */
export async function keepNatsWell(
  layout: Layout,
  restarter: 'supervisor' | 'systemd',
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    try {
      if (underSystemd(layout) !== (restarter === 'systemd')) return;
      if (!processesOf(layout, process.env).includes(name)) return;
      await watchOver(layout, log, signal);
    } catch (error) {
      log.error({ name }, `NATS could not be checked: ${messageOf(error)}`);
    }
    await sleep(lookMs, signal).catch(() => {});
  }
}
