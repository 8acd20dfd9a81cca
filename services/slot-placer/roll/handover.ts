import type { Findings } from '../../../shared/contract/report.ts';
import { messageOf } from '../../../shared/errors.ts';
import { backendOf, type ClusterRecord, serverOf, serverPort } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { acceptsConnections } from '../../../shared/system/ports.ts';
import { becomes, timestamp } from '../../../shared/time.ts';
import { distributionOf } from '../distributions/index.ts';
import { Site } from '../members/member.ts';
import { clearSlot, stopMember, stopMembers } from '../members/stop.ts';
import { directClients, noteHarm, withMishaps } from './mishaps.ts';
import { signalParked } from './parking.ts';
import { leaveSlot } from './terminating.ts';

const secondAskMs = 1000;

export interface Hooks {
  /** Throws if the other slot cannot take over. It is called last thing before the signal. */
  lastCheck(): void;
  signalled(): void;
}

async function answers(site: Site): Promise<boolean> {
  const { config } = site.host;
  const ask = (timeoutMs: number): Promise<boolean> =>
    using(site.api(), (api) => api.fetch('/livez/ping', { timeoutMs })).then(
      () => true,
      () => false,
    );
  // The first wait may have run out because this process was paused.
  return (await ask(config.bounds.stopUnanswering)) || ask(secondAskMs);
}

/** Gives the connections to a dead server time to close, then closes them. */
async function drain(site: Site): Promise<Findings> {
  const { relay, config } = site.host;
  const [route, backend] = [site.record.name, backendOf(site.record, site.slot)];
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
export async function retireSlot(site: Site, hooks: Hooks, mishaps: string[] = []): Promise<Findings> {
  const { cluster, slot } = site;
  const { runner, config } = site.host;
  await stopMembers(cluster, slot, ['controller']);
  const findings: Findings = {};
  const server = serverOf(site.record, slot);
  if (!server) Object.assign(findings, await leaveSlot(site, 0, mishaps));

  if (server) {
    // A running server that has closed its port was signalled before a crash of ours.
    const stopping = server.ready && !(await acceptsConnections(serverPort(site.record, slot)));
    const answering = !stopping && cluster.isServing(server) && (await answers(site));
    if (!answering && !stopping)
      mishaps.push(`the server in slot ${slot} did not answer, so its clients were not handed over`);
    const left = await leaveSlot(site, answering ? config.bounds.streams : 0, mishaps, hooks.lastCheck);
    Object.assign(findings, left);
    if (answering && (!left || (await directClients(site)))) {
      Object.assign(findings, await signalParked(site, server, hooks.lastCheck, mishaps));
    } else if (!stopping) {
      const closing = await directClients(site);
      hooks.lastCheck();
      runner.signal(server.instance, server.stopSignal);
      if (!left || closing) noteHarm(site, { connectionsClosed: closing });
    }
    const signalledAt = performance.now();
    hooks.signalled();
    const graceMs = answering || stopping ? config.bounds.stop : config.bounds.stopUnanswering;
    const stoppedAt = timestamp();
    const noteLeases = ({ roll }: ClusterRecord): void => {
      for (const lease of server.innerLeases ?? [])
        if (roll?.from === slot) roll.holdersStoppedAt[lease] ??= stoppedAt;
    };
    findings.oldKilled = (
      await stopMember(cluster, server, { graceMs, signalled: true, also: noteLeases })
    ).killed;
    findings.oldStopSeconds = Math.round(performance.now() - signalledAt) / 1000;
  }
  findings.oldStoppedAt = timestamp();
  // The requests that the server still had are answered only now, by it or by the front.
  if (server && findings.requests) Object.assign(findings, await leaveSlot(site, 0, []));
  await distributionOf(site.spec)
    .takeOver?.(new Site(cluster))
    .catch((error) => mishaps.push(`the new slot's take-over was not complete: ${messageOf(error)}`));

  const drained = await drain(site).catch((error) => {
    mishaps.push(`the connections to slot ${slot} were not drained: ${messageOf(error)}`);
  });
  await clearSlot(cluster, slot);
  return withMishaps(site, { ...findings, ...drained }, mishaps);
}
