import type { Client } from '../shared/client/client.ts';
import { dnsLabel } from '../shared/contract/fields.ts';
import type { ClusterStatus } from '../shared/contract/status.ts';
import { listedDistribution } from '../shared/contract/version-list.ts';
import { hasCode, messageOf } from '../shared/system/errors.ts';
import { sleep } from '../shared/system/time.ts';
import { keptFleets, keptReports, type News, type Timeline } from './news.ts';

/** Conditions and connections change with no event, so the feed polls for them. */
const everyMs = { cluster: 10_000, rollingCluster: 400, fleet: 2000, host: 30_000 };

export const retryMs = 1000;

export interface Listener {
  send(news: News): void;
  /** Why each part of the feed is out of date, for as long as it is. */
  problems: Map<string, string>;
}

/** Sends all that there is to see, and then each change. It rejects if a stream cannot be read. */
export async function feed(client: Client, { send, problems }: Listener, signal: AbortSignal): Promise<void> {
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
      await sleep(problems.has(what) ? Math.min(pauseMs, retryMs) : pauseMs, signal).catch(() => {});
    }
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
    const hosts = await client.ask('hosts', {});
    send({
      type: 'stored',
      stored: hosts.flatMap((host) => host.stored ?? []),
      silent: hosts.filter((host) => !host.stored).map((host) => host.name),
    });
  }

  /** Without a list, the page shows the newest patch as unknown, and all else is still up to date. */
  async function sendVersions(): Promise<void> {
    for (const distribution of listedDistribution.options) {
      const list = await client.ask('versions', { distribution, fetch: false }).catch(() => undefined);
      if (list) send({ type: 'versions', list });
    }
  }

  async function passEvents(): Promise<void> {
    for await (const { cluster } of client.events(undefined, undefined, { range: 'live', signal })) {
      if (dnsLabel.safeParse(cluster).success) rolling.add(cluster);
      send({ type: 'event', cluster });
    }
  }

  async function passReports(range: 'past' | 'all'): Promise<void> {
    for await (const report of client.reports(undefined, undefined, { range, last: keptReports, signal }))
      send({ type: 'report', report });
  }

  async function passFleetReports(range: 'past' | 'all'): Promise<void> {
    for await (const fleet of client.fleetReports({ range, last: keptFleets, signal }))
      send({ type: 'fleet', fleet });
  }

  async function sendFleets(): Promise<void> {
    for (const fleet of await client.ask('fleets', {})) send({ type: 'fleet', fleet });
  }

  // Only a read of the past has an end, which shows that nothing is missing. The read that follows it begins
  // as far back, so that no report falls between the two.
  async function followReports(): Promise<void> {
    await passReports('past');
    send({ type: 'reportsRead' });
    await passReports('all');
  }

  async function followFleets(): Promise<void> {
    // A login for some clusters may not ask about fleets. Any other failure comes again below.
    const isAllowed = await client.ask('fleets', {}).then(
      () => true,
      (error) => !hasCode(error, 'NotAllowed'),
    );
    if (!isAllowed) return send({ type: 'fleetsRead', isAllowed });
    await passFleetReports('past');
    await Promise.all([
      passFleetReports('all'),
      repeat('fleets', everyMs.fleet, () => sendFleets().then(() => send({ type: 'fleetsRead', isAllowed }))),
    ]);
  }

  await Promise.all([
    passEvents(),
    followReports(),
    followFleets(),
    repeat('clusters', everyMs.cluster, sendClusters),
    repeat('rolling', everyMs.rollingCluster, sendRolling),
    repeat('stored', everyMs.host, sendStored),
    repeat('versions', everyMs.host, sendVersions),
  ]);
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
