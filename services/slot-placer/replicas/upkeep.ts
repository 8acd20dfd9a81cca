// Keeps a replica in step with its lineup, with no need of NATS.

import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import { replicaOn, replicasIn } from '../../../shared/contract/lineup.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import {
  replicaElection,
  setsElectionTimes,
} from '../../../shared/control-plane/distributions/kubernetes/controllers.ts';
import { syncLineup } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { membershipOf, routePeers } from '../../../shared/control-plane/stores/etcd-members.ts';
import type { MemberRecord } from '../../../shared/host/record.ts';
import {
  isReplicated,
  keepsStore,
  mayServe,
  otherReplicas,
  ownReplica,
} from '../../../shared/host/record.ts';
import { within } from '../../../shared/system/time.ts';
import { isSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Clusters } from '../lifecycle/clusters.ts';
import { never } from '../lifecycle/task.ts';
import type { Pace } from '../upkeep/pace.ts';
import { hasTooMuch, stepAside } from './aside.ts';
import { dressFront } from './join.ts';
import { gossip, isHealthy } from './peers.ts';
import { standAside } from './renew-store.ts';

const lookMs = 1000;
const gossipMs = 10_000;
const dayMs = 24 * 3.6e6;
const atOnce = Number.NEGATIVE_INFINITY;

async function noteMembership(slot: Slot): Promise<void> {
  const isMember = hasOwnEtcd(slot.spec) && keepsStore(slot.record) && isReplicated(slot.record);
  const membership = isMember ? await membershipOf(slot).catch(() => undefined) : undefined;
  if (canonicalJson([membership ?? {}]) !== canonicalJson([slot.record.replica?.membership ?? {}]))
    slot.cluster.update(({ replica }) => Object.assign(replica ?? {}, { membership }));
}

/** The clusters whose scheduled backups this host takes. */
const keepers = new WeakSet<Cluster>();

/** Of several replicas, the first that serves takes the scheduled backups. */
export const takesBackups = (cluster: Cluster): boolean =>
  !isReplicated(cluster.record) || keepers.has(cluster);

async function chooseKeeper(cluster: Cluster): Promise<void> {
  const { lineup, host } = cluster.record.replica ?? {};
  const serving = replicasIn(lineup, 'serving');
  const healthy = await Promise.all(serving.map((each) => isHealthy(cluster, each)));
  if (serving.find((_, at) => healthy[at])?.host === host) keepers.add(cluster);
  else keepers.delete(cluster);
}

async function look(cluster: Cluster, { isDue }: Pace): Promise<void> {
  const slot = new Slot(cluster);
  const synced =
    keepsStore(cluster.record) &&
    syncLineup(slot).then(
      () => true,
      () => false,
    );
  const [hasStore] = await Promise.all([synced && within(synced, lookMs), noteMembership(slot)]);
  const isRoundDue = isDue(`${cluster.name} gossip`, gossipMs, atOnce);
  if (isRoundDue || !hasStore) await gossip(cluster);
  if (isRoundDue) await chooseKeeper(cluster);
  await synced;
}

/** Does what the record's lineup asks of this host. Returns when nothing runs that may not. */
export async function obey(cluster: Cluster, clusters: Pick<Clusters, 'standDown'>): Promise<void> {
  const { replica, state, movedTo } = cluster.record;
  if (!replica || movedTo) return;
  if (!replicaOn(replica.lineup, replica.host)) {
    const [heir] = [...replicasIn(replica.lineup, 'serving'), ...replica.lineup.replicas];
    return clusters.standDown(cluster.name, heir?.host ?? replica.host);
  }
  if (state !== 'running') return;
  if (hasTooMuch(cluster)) await stepAside(cluster);
  await routePeers(new Slot(cluster));
}

const seenAt = new WeakMap<Cluster, number>();

/**
 * After this host has been frozen, another may have the leases. A controller would go on working until its own next
 * renewal has failed, so it is killed at once.
 */
function guardLeases(cluster: Cluster): void {
  const pausedMs = performance.now() - (seenAt.get(cluster) ?? performance.now());
  seenAt.set(cluster, performance.now());
  if (pausedMs < 1000 * replicaElection.renewSeconds || !isReplicated(cluster.record)) return;
  cluster.host.log.warn({ cluster: cluster.name }, 'the host has been paused, so its controllers start anew');
  for (const { lease, instance } of cluster.record.members)
    if (lease) cluster.host.runner.signal(instance, 'SIGKILL');
}

/** A controller from before the second host would be slow to give way to another. */
const slowController = ({ record }: Cluster): MemberRecord | undefined =>
  record.members.find(({ lease, ready, args }) => lease && ready && !setsElectionTimes(args));

export function tendReplica(cluster: Cluster, clusters: Clusters, pace: Pace): void {
  const { name, record, commands, revival } = cluster;
  if (record.state !== 'running' || !record.replica) return void seenAt.delete(cluster);
  guardLeases(cluster);
  if (clusters.isChanging(name) || record.restoring) return;
  const { attempt, isDue } = pace;
  const quietly = { onlyFailures: true };
  const isAlone = otherReplicas(record).length === 0 && ownReplica(record)?.state === 'serving';
  if (!isDue(`${name} lineup`, isAlone ? gossipMs : lookMs, atOnce)) return;
  attempt(name, 'read its lineup', () => look(cluster, pace), quietly);
  attempt(name, 'follow its lineup', () => obey(cluster, clusters), quietly);
  if (commands.busy || revival.busy || !isSteady(record)) return;
  if (record.replica.isAside) standAside(cluster, undefined);
  if (!mayServe(record) && isDue(`${name} front`, dayMs, atOnce))
    attempt(name, "renew its front's certificates", () => dressFront(new Slot(cluster), never()));
  const slow = isReplicated(record) && slowController(cluster);
  if (slow)
    attempt(name, `restart ${slow.name}`, () => revival.run(() => stopMember(cluster, slow)), quietly);
}
