import type { Findings } from '../../../shared/contract/report.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { clearSlot, stopMember, stopMembers } from '../../../shared/control-plane/members/stop.ts';
import { backendOf, type ClusterRecord, serverOf, serverPort } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { acceptsConnections } from '../../../shared/system/ports.ts';
import { becomes, timestamp } from '../../../shared/system/time.ts';
import { directClients, noteHarm, withMishaps } from './mishaps.ts';
import { signalParked } from './parking.ts';
import { leaveSlot } from './terminating.ts';

const secondAskMs = 1000;

export interface Hooks {
  /** Throws if the other slot cannot take over. It is called last thing before the signal. */
  lastCheck(): void;
  signalled(): void;
}

async function answers(slot: Slot): Promise<boolean> {
  const { config } = slot.host;
  const ask = (timeoutMs: number): Promise<boolean> =>
    using(slot.api(), (api) => api.fetch('/livez/ping', { timeoutMs })).then(
      () => true,
      () => false,
    );
  // The first wait may have run out because this process was paused.
  return (await ask(config.bounds.stopUnanswering)) || ask(secondAskMs);
}

/** Gives the connections to a dead server time to close, then closes them. */
async function drain(slot: Slot): Promise<Findings> {
  const { relay, config } = slot.host;
  const [route, backend] = [slot.record.name, backendOf(slot.record, slot.name)];
  let open = 0;
  await becomes(async () => {
    open = (await relay.send('status', { route })).connections[backend] ?? 0;
    return open === 0;
  }, config.bounds.drain);
  return {
    openOnOldAtStop: open,
    drained: open > 0 ? (await relay.send('drain', { route, backend })).closed : 0,
  };
}

/** Stops a slot that the front has left, failing none of the requests that are still on it. */
export async function retireSlot(slot: Slot, hooks: Hooks, mishaps: string[] = []): Promise<Findings> {
  const { cluster, name } = slot;
  const { runner, config } = slot.host;
  await stopMembers(cluster, name, ['controller']);
  const findings: Findings = {};
  const server = serverOf(slot.record, name);
  if (!server) Object.assign(findings, await leaveSlot(slot, 0, mishaps));

  if (server) {
    // A running server that has closed its port was signalled before a crash of ours.
    const stopping = server.ready && !(await acceptsConnections(serverPort(slot.record, name)));
    const answering = !stopping && cluster.isServing(server) && (await answers(slot));
    if (!answering && !stopping)
      mishaps.push(`the server in slot ${name} did not answer, so its clients were not handed over`);
    const left = await leaveSlot(slot, answering ? config.bounds.streams : 0, mishaps, hooks.lastCheck);
    Object.assign(findings, left);
    if (answering && (!left || (await directClients(slot)))) {
      Object.assign(findings, await signalParked(slot, server, hooks.lastCheck, mishaps));
    } else if (!stopping) {
      const closing = await directClients(slot);
      hooks.lastCheck();
      runner.signal(server.instance, server.stopSignal);
      if (!left || closing) noteHarm(slot, { connectionsClosed: closing });
    }
    const signalledAt = performance.now();
    hooks.signalled();
    const graceMs = answering || stopping ? config.bounds.stop : config.bounds.stopUnanswering;
    const stoppedAt = timestamp();
    const noteLeases = ({ roll }: ClusterRecord): void => {
      for (const lease of server.innerLeases ?? [])
        if (roll?.from === name) roll.holdersStoppedAt[lease] ??= stoppedAt;
    };
    findings.oldKilled = (
      await stopMember(cluster, server, { graceMs, signalled: true, also: noteLeases })
    ).killed;
    findings.oldStopSeconds = Math.round(performance.now() - signalledAt) / 1000;
  }
  findings.oldStoppedAt = timestamp();
  // The requests that the server still had are answered only now, by it or by the front.
  if (server && findings.requests) Object.assign(findings, await leaveSlot(slot, 0, []));
  await distributionOf(slot.spec)
    .takeOver?.(new Slot(cluster))
    .catch((error) => mishaps.push(`the new slot's take-over was not complete: ${messageOf(error)}`));

  const drained = await drain(slot).catch((error) => {
    mishaps.push(`the connections to slot ${name} were not drained: ${messageOf(error)}`);
  });
  await clearSlot(cluster, name);
  return withMishaps(slot, { ...findings, ...drained }, mishaps);
}
