// What a replica that stays does for one that comes or goes. The lineup is written before etcd gains a member and
// after it has lost one, so no crash leaves etcd with a member that the lineup does not name.

import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { replicaVerbs } from '../../../shared/contract/host-replicas.ts';
import type { Lineup, Replica, ReplicaState, Seat } from '../../../shared/contract/lineup.ts';
import { replicasIn } from '../../../shared/contract/lineup.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { amend, requireMayServe, syncLineup, withState } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import {
  addLearner,
  membershipOf,
  promoteLearner,
  publishPeerUrl,
  removeMember,
  routePeers,
} from '../../../shared/control-plane/stores/etcd-members.ts';
import { storeServerTls } from '../../../shared/control-plane/stores/tls.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import { isReplicated } from '../../../shared/host/record.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { lastingProblem, sleep } from '../../../shared/system/time.ts';
import { requireSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { requireUntied, seatFor } from './offer.ts';
import { closeBeacons, unreachableAmong } from './peers.ts';

type Input<Name extends keyof typeof replicaVerbs> = InputOf<(typeof replicaVerbs)[Name]>;

/** etcd refuses a change of members for 5 s after a peer has connected, and while it has another in hand. */
async function persist(
  what: string,
  slot: Slot,
  signal: AbortSignal,
  work: () => Promise<void>,
): Promise<void> {
  const attempt = (): Promise<string | undefined> =>
    work().then(
      () => undefined,
      (error) => sleep(200, signal).then(() => messageOf(error)),
    );
  const problem = await lastingProblem(attempt, slot.host.config.bounds.gate, signal);
  if (problem) throw new BatonError('GateFailed', withBound(`${what}: ${problem}`, 'gate'));
}

/** A replica that has been alone may have changed its store or its address since it last had a seat. */
async function ownSeat(slot: Slot, offered: Seat | undefined): Promise<Seat> {
  const { record, spec, host } = slot;
  const own = (!isReplicated(record) && offered) || (await seatFor(host, spec));
  closeBeacons(record.name);
  if (own.peerPort) await host.ledger.assign(record.name, [['peers', own.peerPort]]);
  return own;
}

function requireDistinct(seat: Seat, others: Seat[]): void {
  for (const field of ['hostname', 'address'] as const) {
    const twin = others.find((each) => each.host !== seat.host && each[field] === seat[field]);
    if (twin)
      throw new BatonError(
        'BadConfig',
        `the hosts ${twin.host} and ${seat.host} both have the ${field} ${seat[field]}: give each its own`,
      );
  }
}

async function isJoining(slot: Slot, host: string): Promise<boolean> {
  await syncLineup(slot);
  return replicasIn(slot.record.replica?.lineup, 'joining').some((each) => each.host === host);
}

export async function admit(
  cluster: Cluster,
  { epoch, seat, own: offered }: Input<'admit'>,
  { signal }: CallContext,
): Promise<Lineup> {
  const slot = new Slot(cluster);
  requireSteady(cluster);
  requireMayServe(cluster.record);
  requireUntied(slot.spec);
  const own = await ownSeat(slot, offered);
  const made = await amend(slot, epoch, (replicas, next) => {
    const { state, address } = replicas.find(({ host }) => host === seat.host) ?? {};
    if (state === 'joining' && address === seat.address) return undefined;
    if (seat.host === own.host || (state && state !== 'former'))
      throw new BatonError('Fenced', `host ${seat.host} has a replica of ${cluster.name} already`);
    const present = replicas.length > 0 ? replicas : [{ ...own, state: 'serving' as const, since: next }];
    const kept = present
      .filter(({ host }) => host !== seat.host)
      .map((each) => (each.host === own.host ? { ...each, ...own } : each));
    requireDistinct(
      seat,
      kept.filter((each) => each.state !== 'former'),
    );
    return [...kept, { ...seat, state: 'joining', since: next }];
  });
  if (!hasOwnEtcd(slot.spec)) return made;
  await storeServerTls(slot);
  await routePeers(slot);
  await persist('etcd took no learner', slot, signal, async () => {
    if (!(await isJoining(slot, seat.host))) return;
    await publishPeerUrl(slot, own);
    // etcd takes one learner at a time. Any other is what a call that came too late has left.
    for (const stray of (await membershipOf(slot)).learners)
      if (stray !== seat.host) await removeMember(slot, stray);
    await addLearner(slot, seat);
  });
  // While this call stood still, the host may have been dropped again.
  await persist('etcd has kept a learner that the lineup lacks', slot, signal, async () => {
    // The lineup gives the members their names.
    await syncLineup(slot);
    for (const learner of (await membershipOf(slot)).learners)
      if (!(await isJoining(slot, learner))) await removeMember(slot, learner);
  });
  return made;
}

export async function promote(cluster: Cluster, host: string, { signal, note }: CallContext): Promise<void> {
  const slot = new Slot(cluster);
  if (!hasOwnEtcd(slot.spec)) return;
  note(`waiting for etcd on host ${host} to catch up`);
  const joiner = (): Replica[] =>
    replicasIn(cluster.record.replica?.lineup, 'joining').filter((each) => each.host === host);
  const attempt = (): Promise<void> =>
    persist(`etcd on host ${host} did not catch up`, slot, signal, async () => {
      await syncLineup(slot);
      // etcd promotes a learner that had caught up even if it has gone since, and that could cost the quorum.
      const [unreached] = await unreachableAmong(joiner());
      if (unreached) throw new BatonError('NotAnswering', `this host cannot connect to ${unreached}`);
      if (joiner().length > 0) await promoteLearner(slot, host);
    });
  // A large store takes long to copy, but a host that has gone is not waited for.
  for (const deadline = performance.now() + cluster.host.config.bounds.wait; ; ) {
    try {
      return await attempt();
    } catch (error) {
      if (signal.aborted || performance.now() > deadline || (await unreachableAmong(joiner())).length > 0)
        throw error;
    }
  }
}

/** The epoch rises even for a replica that is behind already, since it may be about to finish catching up. */
export function markBehind(cluster: Cluster, { epoch, host }: Input<'markBehind'>): Promise<Lineup> {
  return amend(new Slot(cluster), epoch, (replicas) =>
    replicas.some((each) => each.host === host && ['serving', 'behind'].includes(each.state))
      ? withState(replicas, host, 'behind')
      : replicas,
  );
}

export async function expel(
  cluster: Cluster,
  { epoch, host, keepsFront }: Input<'expel'>,
  { signal }: CallContext,
): Promise<Lineup> {
  const slot = new Slot(cluster);
  if (host === cluster.record.replica?.host)
    throw new BatonError('BadRequest', `host ${host} cannot remove its own replica`);
  const stateIn = (replicas: Replica[]): ReplicaState | undefined =>
    replicas.find((each) => each.host === host)?.state;
  const isFull = (replicas: Replica[]): boolean => (stateIn(replicas) ?? 'former') !== 'former';
  // This write is the fence for the change to etcd, which has none of its own.
  const begun = await amend(slot, epoch, (replicas) =>
    isFull(replicas) ? withState(replicas, host, 'leaving') : undefined,
  );
  if (hasOwnEtcd(slot.spec) && isFull(begun.replicas))
    await persist(`etcd did not remove its member on host ${host}`, slot, signal, async () => {
      await syncLineup(slot);
      if (cluster.record.replica?.lineup.epoch === begun.epoch) await removeMember(slot, host);
    });
  return amend(slot, begun.epoch, (replicas) => {
    if (!stateIn(replicas) || (keepsFront && !isFull(replicas))) return undefined;
    return keepsFront ? withState(replicas, host, 'former') : replicas.filter((each) => each.host !== host);
  });
}
