// A cluster's replicas, as one of their hosts knows them without asking another.

import { hasOwnEtcd } from '../../contract/cluster.ts';
import { frontAt, type Replica } from '../../contract/lineup.ts';
import type { ReplicaStatus } from '../../contract/status.ts';
import { isAlive, isSuspended } from '../../system/procfs.ts';
import { type ClusterRecord, isReplicated, memberOf, otherReplicas, ownReplica, slotOf } from '../record.ts';
import { type Installation, judge } from './conditions.ts';

const sharesEtcd = (record: ClusterRecord, { state }: Replica): boolean =>
  state !== 'former' && isReplicated(record) && hasOwnEtcd(slotOf(record).spec);

/** While this host's member says nothing, the lineup is the best guess. */
const votes = ({ replica }: ClusterRecord, { host, state }: Replica): boolean =>
  replica?.membership?.voters.includes(host) ?? state !== 'joining';

function ownEtcd(record: ClusterRecord): ReplicaStatus['etcd'] {
  const { host = '', membership } = record.replica ?? {};
  const { instance } = memberOf(record, 'etcd', undefined) ?? {};
  if (!membership || !instance || !isAlive(instance) || isSuspended(instance)) return 'down';
  if (membership.learners.includes(host)) return 'learner';
  if (!membership.leader) return 'leaderless';
  return membership.leader === host ? 'leader' : 'follower';
}

function ownHealth(record: ClusterRecord, seen: Installation): Partial<ReplicaStatus> {
  const [ready] = judge(seen);
  return {
    ready: ready?.status === 'True' && !seen.diversion,
    version: seen.diversion ? undefined : slotOf(record, seen.activeSlot).spec.version,
    message: ready?.message,
    leadsControllers: seen.leads,
  };
}

/** Only this host's own entry says how the replica is. A cluster with one host has no list. */
export function replicasSeenFrom(
  record: ClusterRecord,
  seen: Installation | undefined,
): ReplicaStatus[] | undefined {
  if (otherReplicas(record).length === 0) return undefined;
  return record.replica?.lineup.replicas.map((replica) => {
    const isOwn = replica === ownReplica(record);
    const isLeader = replica.host === record.replica?.membership?.leader;
    return {
      host: replica.host,
      address: frontAt(replica),
      state: replica.state,
      ...(isOwn && seen && ownHealth(record, seen)),
      ...(sharesEtcd(record, replica) && {
        votes: votes(record, replica),
        etcd: isOwn ? ownEtcd(record) : isLeader ? 'leader' : undefined,
      }),
    };
  });
}
