import { discover } from '../../../shared/bus/discovery.ts';
import type { HostVerbs } from '../../../shared/contract/host.ts';
import type { ServiceInfo } from '../../../shared/contract/status.ts';
import type { OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import type { Scheduler } from '../storage.ts';
import { askHost, describeOn } from './calls.ts';
import { type Listed, readCopies, recall, writeCopies } from './index-copies.ts';
import type { Claims } from './lineups.ts';
import { commonLineup, reconcileLineups } from './lineups.ts';
import { retireOldCopies } from './old-copies.ts';
import { answeringHost, entryFor } from './replicas.ts';

const askOnce = { timeoutMs: 5000, patienceMs: 0 };
const windowMs = 300;
const reconnectMs = 3000;
const floodMs = 3000;
const longestPauseMs = 60_000;

export interface Census {
  /** Those that answered. */
  services: ServiceInfo[];
  /** Whether any host has a cluster that follows a channel. */
  hasFollowers: boolean;
  /** By `performance.now`. */
  endedAt: number;
}

const latest = new WeakMap<Scheduler, { at: number; taken: Promise<Census> }>();

export function hostsAmong(services: ServiceInfo[]): string[] {
  return [...new Set(services.filter(({ name }) => name === 'slot-placer').map(({ host }) => host))];
}

export function roomOn(
  scheduler: Scheduler,
  host: string,
): Promise<OutputOf<HostVerbs['slot-placer']['room']>> {
  return askHost(scheduler, host, ['slot-placer', 'room'], {}, askOnce);
}

/** Whether a host has a record of the cluster, be it a damaged one. A host of another protocol may have one, so that throws. */
function hasRecord(scheduler: Scheduler, host: string, cluster: string): Promise<boolean> {
  return describeOn(scheduler, host, cluster, askOnce).then(
    () => true,
    (error) => (hasCode(error, 'ProtocolMismatch') ? Promise.reject(error) : hasCode(error, 'DamagedState')),
  );
}

const contested = (cluster: string, hosts: string[]): BatonError =>
  new BatonError(
    'BadSpec',
    `${hosts.join(' and ')} each have a record of ${cluster}: apply its file with the right \`host\``,
  );

async function reindex(scheduler: Scheduler, cluster: string, claims: Claims): Promise<void> {
  const { index, log } = scheduler;
  const hosts = [...claims.keys()];
  const lineup = commonLineup(claims);
  const [host = '', rival] = hosts;
  if ((await index.get(cluster)).value) return;
  if (rival && !lineup) throw contested(cluster, hosts);
  // It may have been purged since its host answered.
  const having = await Promise.all(hosts.map((each) => hasRecord(scheduler, each, cluster)));
  if (!having.includes(true)) return;
  await index.change(cluster, (known) => (known ? undefined : lineup ? entryFor(lineup, host) : { host }));
  log.warn({ cluster, host }, "the index lacked it, and has it again from its host's record");
}

/**
 * Adds to the index what the hosts have records of, and what its copies say of the hosts that are silent.
 * It never moves a cluster, and never chooses between two hosts that answer.
 */
async function takeCensus(scheduler: Scheduler): Promise<Census> {
  const services = await discover(scheduler.bus, windowMs);
  const listed: Listed = new Map();
  const records = new Map<string, Claims>();
  let hasFollowers = false;
  const ask = async (host: string): Promise<void> => {
    const {
      clusters,
      lineups,
      followers = [],
    } = (await roomOn(scheduler, host).catch(() => undefined)) ?? {};
    hasFollowers ||= followers.length > 0;
    if (clusters) listed.set(host, clusters);
    for (const cluster of new Set(clusters))
      records.set(
        cluster,
        (records.get(cluster) ?? new Map()).set(
          host,
          lineups && Object.hasOwn(lineups, cluster) ? lineups[cluster] : undefined,
        ),
      );
  };
  const [copies] = await Promise.all([readCopies(scheduler, services), ...hostsAmong(services).map(ask)]);
  // First, since what a host that answers has may be only the data that a move left behind.
  await recall(scheduler, copies, listed);
  for (const [cluster, claims] of records) {
    // Most clusters are on one host, and have never had another.
    if (claims.size === 1 && !commonLineup(claims)) continue;
    const replicas = await reconcileLineups(scheduler, cluster, claims);
    const hosts = [...claims.keys()];
    if (hosts.length > 1 && replicas.length < hosts.length)
      retireOldCopies(scheduler, cluster, hosts).catch((error) =>
        scheduler.log.warn({ cluster }, messageOf(error)),
      );
  }
  for (const cluster of await scheduler.index.keys()) records.delete(cluster);
  for (const [cluster, claims] of records) {
    await reindex(scheduler, cluster, claims).catch((error) =>
      error instanceof BatonError ? scheduler.log.error({ cluster }, error.message) : Promise.reject(error),
    );
  }
  await writeCopies(scheduler, copies, listed);
  return { services, hasFollowers, endedAt: performance.now() };
}

/** A new census, once the hosts have had time to reconnect. */
export async function freshCensus(scheduler: Scheduler): Promise<ServiceInfo[]> {
  const since = Math.max(scheduler.bus.connectedAt + reconnectMs, performance.now());
  return (await census(scheduler, since)).services;
}

/** Before a cluster that the index lacks is created: the host that has it after all. Of several, only the `named`. */
export async function findOwner(
  scheduler: Scheduler,
  services: ServiceInfo[],
  cluster: string,
  named: string | undefined,
): Promise<string | undefined> {
  const hosts = hostsAmong(services);
  const has = await Promise.all(hosts.map((host) => hasRecord(scheduler, host, cluster)));
  const owners = hosts.filter((_, at) => has[at]);
  if (owners.length <= 1) return owners[0];
  if (named && owners.includes(named)) return named;
  throw contested(cluster, owners);
}

/** Returns when a census has ended that began no earlier than `since`. */
async function census(scheduler: Scheduler, since: number): Promise<Census> {
  while (since > performance.now()) await sleep(since - performance.now(), scheduler.signal);
  const last = latest.get(scheduler);
  if (last && last.at >= since) return last.taken;
  const taken = takeCensus(scheduler);
  latest.set(scheduler, { at: performance.now(), taken });
  return taken;
}

/**
 * A census now, and another after each pause, until the signal aborts. A census that has been taken for
 * someone else during the pause counts, so two such series cost no more than one.
 */
export async function* censuses(
  scheduler: Scheduler,
  pauseAfter: (count: number) => number,
  signal: AbortSignal,
): AsyncGenerator<Census> {
  let since = Math.max(scheduler.bus.connectedAt, performance.now() - windowMs);
  for (let count = 0; !signal.aborted; count++) {
    const taken = await census(scheduler, since);
    yield taken;
    since = taken.endedAt;
    await sleep(Math.max(0, since + pauseAfter(count) - performance.now()), signal).catch(() => {});
  }
}

/** Often at first, since the hosts of a NATS that has come back empty reconnect one by one. */
export async function keepIndex(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  const pauseAfter = (count: number): number => Math.min(1000 * 2 ** count, longestPauseMs);
  for await (const _ of censuses(scheduler, pauseAfter, signal));
}

/** The index is only a cache of the hosts' records, so they are asked before a cluster is called unknown. */
export async function findHost(
  scheduler: Scheduler,
  cluster: string,
  since = performance.now() - windowMs,
): Promise<string | undefined> {
  const indexed = (): Promise<string | undefined> => answeringHost(scheduler, cluster);
  return (await indexed()) ?? census(scheduler, since).then(indexed);
}

/** For a request, whose refusal is final: the hosts first get time to reconnect. A flood of unknown names shares a census. */
export function hostForRequest(scheduler: Scheduler, cluster: string): Promise<string> {
  return hostOf(
    scheduler,
    cluster,
    Math.max(scheduler.bus.connectedAt + reconnectMs, performance.now() - floodMs),
  );
}

export async function hostOf(scheduler: Scheduler, cluster: string, since?: number): Promise<string> {
  const host = await findHost(scheduler, cluster, since);
  if (host) return host;
  throw new BatonError(
    'UnknownCluster',
    `there is no cluster "${cluster}": \`baton status\` lists them, and \`baton apply\` creates one`,
  );
}
