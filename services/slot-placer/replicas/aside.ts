// Takes a replica out of service, without a failed request. The record says so first, and the front follows that.

import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { Lineup } from '../../../shared/contract/lineup.ts';
import { replicaOn } from '../../../shared/contract/lineup.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { amend, withState } from '../../../shared/control-plane/lineup.ts';
import { clearLease, isOurs } from '../../../shared/control-plane/members/leases.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember, stopMembers, stopStack } from '../../../shared/control-plane/members/stop.ts';
import { membershipOf, moveLeader } from '../../../shared/control-plane/stores/etcd-members.ts';
import type { MemberRecord } from '../../../shared/host/record.ts';
import {
  backendOf,
  keepsStore,
  mayServe,
  memberOf,
  serverOf,
  servingPeers,
} from '../../../shared/host/record.ts';
import { askEach, terminatorsOf } from '../../../shared/host/terminator/client.ts';
import { using } from '../../../shared/kube/api.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { becomes, sleep } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { isHealthy, whileWritesWait } from './peers.ts';

/** Time for the other members to hear of the new leader. */
const newLeaderMs = 100;

const workers = (cluster: Cluster): MemberRecord[] =>
  cluster.record.members.filter(({ role }) => role === 'server' || role === 'controller');

/** Whether anything runs that the lineup no longer allows. */
export function hasTooMuch(cluster: Cluster): boolean {
  const { record } = cluster;
  return keepsStore(record) ? !mayServe(record) && workers(cluster).length > 0 : record.members.length > 0;
}

async function giveUpLeases(slot: Slot): Promise<void> {
  const leases = slot.record.members.flatMap(({ lease }) => lease ?? []);
  for (const name of ['a', 'b'] as const) await stopMembers(slot.cluster, name, ['controller']);
  if (!slot.cluster.isServing(serverOf(slot.record))) return;
  // If this fails, the leases expire.
  await using(slot.api(), (api) => Promise.allSettled(leases.map((lease) => clearLease(api, lease, isOurs))));
}

async function awaitClientsGone(slot: Slot, signal: AbortSignal): Promise<void> {
  const { cluster, host, record } = slot;
  const own = replicaOn(record.replica?.lineup, record.replica?.host);
  if (!own || !cluster.isServing(serverOf(record)) || servingPeers(record).length === 0) return;
  const { bounds } = host.config;
  await becomes(
    async () => !(await isHealthy(cluster, { ...own, address: loopback })),
    bounds.switch,
    signal,
  );
  const backend = backendOf(record);
  const isEmpty = async (): Promise<boolean> =>
    (await askEach(terminatorsOf(host.layout, record.name), (each) => each.send('open', { backend }))).every(
      ({ open }) => open === 0,
    );
  await becomes(isEmpty, bounds.streams, signal);
  await askEach(terminatorsOf(host.layout, record.name), (each) => each.send('release', { backend }));
}

/** Stops what the lineup no longer allows: the controllers, then the server, and for a replica that has left, its store. */
export function stepAside(cluster: Cluster): Promise<void> {
  async function stopExcess(signal: AbortSignal): Promise<void> {
    if (!hasTooMuch(cluster)) return;
    const slot = new Slot(cluster);
    await giveUpLeases(slot);
    await awaitClientsGone(slot, signal);
    for (const server of workers(cluster)) await stopMember(cluster, server);
    if (!keepsStore(cluster.record)) await stopStack(cluster, { closeFront: false });
  }

  return cluster.withdrawal.run(async (cancelled) => {
    for (const task of [cluster.revival, cluster.rewriting]) await task.cancel('the replica steps aside');
    cancelled.throwIfAborted();
    await cluster.revival.run(stopExcess);
  });
}

/** If this host's member leads etcd, has another lead. A write in flight could be lost, so the fronts hold theirs. */
export async function handOverLead(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const slot = new Slot(cluster);
  if (!hasOwnEtcd(slot.spec) || !cluster.isServing(memberOf(cluster.record, 'etcd', undefined))) return;
  const { leader, voters } = await membershipOf(slot);
  if (leader !== cluster.record.replica?.host) return;
  const peers = servingPeers(cluster.record);
  const healthy = await Promise.all(peers.map((each) => isHealthy(cluster, each)));
  const living = peers.filter((_, at) => healthy[at]);
  // The newest replica is the least likely to leave next.
  const heir = living.findLast(({ host }) => voters.includes(host));
  if (!heir)
    throw new BatonError(
      'NotAnswering',
      `no other replica of ${cluster.name} serves, so none could lead etcd`,
    );
  await whileWritesWait(cluster, living, async () => {
    await moveLeader(slot, heir.host, signal);
    await sleep(newLeaderMs);
  });
}

export async function leave(cluster: Cluster, epoch: number, { signal, note }: CallContext): Promise<Lineup> {
  const own = cluster.record.replica?.host;
  const made = await amend(new Slot(cluster), epoch, (replicas) => {
    if (replicas.some(({ host, state }) => host === own && ['leaving', 'former'].includes(state)))
      return undefined;
    if (!replicas.some(({ host, state }) => host !== own && state === 'serving'))
      throw new BatonError('NotAllowed', `host ${own} has the only replica of ${cluster.name} that serves`);
    return withState(replicas, own, 'leaving');
  });
  note(`handing the clients of host ${own} to the other replicas`);
  await stepAside(cluster);
  await handOverLead(cluster, signal);
  return made;
}
