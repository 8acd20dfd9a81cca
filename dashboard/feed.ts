import type { Client } from '../shared/client/client.ts';
import { dnsLabel } from '../shared/contract/fields.ts';
import type { ClusterStatus } from '../shared/contract/status.ts';
import { hasCode, messageOf } from '../shared/system/errors.ts';
import { sleep } from '../shared/system/time.ts';
import { keptFleets, keptReports, type News, pulseMs, type Timeline } from './news.ts';

/** Conditions and connections change with no event, so the feed polls for them. */
const everyMs = { cluster: 10_000, rollingCluster: 400, fleet: 2000, stored: 30_000 };

/** Sends one viewer all that there is to see, and then each change. It rejects if a stream cannot be read. */
export async function feed(client: Client, send: (news: News) => void, signal: AbortSignal): Promise<void> {
  const problems = new Map<string, string>();
  /** Clusters that are in a roll, or have had an event since they were last asked. */
  const rolling = new Set<string>();
  /** Clusters that have been asked singly since the last full list was requested. That list may have older news of them. */
  const asked = new Set<string>();

  function note({ name, roll }: ClusterStatus): void {
    // A wait can last for days, and its end is an event.
    if (roll && roll.phase !== 'waiting' && roll.phase !== 'idling') rolling.add(name);
  }

  async function repeat(what: string, pauseMs: number, look: () => Promise<unknown>): Promise<void> {
    while (!signal.aborted) {
      await look().then(
        () => problems.delete(what),
        (error) => problems.set(what, messageOf(error)),
      );
      await sleep(problems.has(what) ? Math.min(pauseMs, pulseMs) : pauseMs, signal).catch(() => {});
    }
  }

  async function sendPulse(): Promise<void> {
    send({
      type: 'pulse',
      now: Date.now(),
      problem: client.connected ? [...problems.values()][0] : 'NATS does not answer',
    });
  }

  async function sendClusters(): Promise<void> {
    asked.clear();
    const clusters = await client.statuses();
    clusters.forEach(note);
    for (const name of asked) rolling.add(name);
    send({ type: 'clusters', clusters });
  }

  async function sendRolling(): Promise<void> {
    const names = [...rolling];
    rolling.clear();
    const clusters = await client.statuses(names).catch((error) => {
      for (const name of names) rolling.add(name);
      throw error;
    });
    for (const cluster of clusters) {
      asked.add(cluster.name);
      note(cluster);
      send({ type: 'cluster', cluster });
    }
  }

  async function sendStored(): Promise<void> {
    send({ type: 'stored', stored: (await client.ask('hosts', {})).flatMap((host) => host.stored ?? []) });
  }

  async function sendFleets(): Promise<void> {
    for (const fleet of await client.ask('fleets', {}).catch(unlessForbidden)) send({ type: 'fleet', fleet });
  }

  async function passEvents(): Promise<void> {
    for await (const event of client.events(undefined, undefined, { range: 'live', signal })) {
      if (dnsLabel.safeParse(event.cluster).success) rolling.add(event.cluster);
      send({ type: 'event', event });
    }
  }

  async function passReports(): Promise<void> {
    for await (const report of client.reports(undefined, undefined, {
      range: 'all',
      last: keptReports,
      signal,
    }))
      send({ type: 'report', report });
  }

  async function passFleetReports(): Promise<void> {
    for await (const fleet of client.fleetReports({ range: 'all', last: keptFleets, signal }))
      send({ type: 'fleet', fleet });
  }

  await Promise.race([
    passEvents(),
    passReports(),
    passFleetReports(),
    repeat('pulse', pulseMs, sendPulse),
    repeat('clusters', everyMs.cluster, sendClusters),
    repeat('rolling', everyMs.rollingCluster, sendRolling),
    repeat('stored', everyMs.stored, sendStored),
    repeat('fleets', everyMs.fleet, sendFleets),
  ]);
}

/** A login for some clusters may not ask about fleets. */
function unlessForbidden(error: unknown): never[] {
  if (hasCode(error, 'NotAllowed')) return [];
  throw error;
}

export async function timelineOf(
  client: Client,
  cluster: string,
  id: string,
  signal: AbortSignal,
): Promise<Timeline> {
  // The report is read first: if there is one, no event can be missing from those read after it.
  const timeline: Timeline = { report: await client.findReport(cluster, id), events: [] };
  for await (const event of client.events(cluster, id, { range: 'past', signal }))
    timeline.events.push(event);
  return timeline;
}
