// A record's place among the replicas of its cluster. A cluster that has never had a second host has no lineup.

import type { Replica } from '../../contract/lineup.ts';
import { replicaOn } from '../../contract/lineup.ts';
import type { ClusterRecord } from './schema.ts';

/** This host's entry. It has none if the lineup has gone on without it, even if the host has been admitted anew. */
export function ownReplica({ replica }: ClusterRecord): Replica | undefined {
  const own = replicaOn(replica?.lineup, replica?.host);
  return own?.since === replica?.since ? own : undefined;
}

/** The other hosts' entries, in any state. */
export const otherReplicas = ({ replica }: ClusterRecord): Replica[] =>
  replica?.lineup.replicas.filter(({ host }) => host !== replica.host) ?? [];

/** Whether another host runs more than a front for the cluster. */
export const isReplicated = (record: ClusterRecord): boolean =>
  otherReplicas(record).some(({ state }) => state !== 'former');

/** The replicas to which this host's front may send a request. */
export const servingPeers = (record: ClusterRecord): Replica[] =>
  otherReplicas(record).filter(({ state }) => state === 'serving');

/** Whether the front is to send every request to another replica, even while its own server answers. */
export function isDiverted(record: ClusterRecord): boolean {
  const { replica } = record;
  return replica !== undefined && (ownReplica(record)?.state !== 'serving' || replica.isAside === true);
}

/** Whether this host may run a server and controllers. */
export function mayServe(record: ClusterRecord): boolean {
  const { replica } = record;
  if (!replica) return true;
  const state = ownReplica(record)?.state;
  if (state === 'serving') return !replica.isAside;
  return (state === 'joining' || state === 'behind') && replica.caughtUpWith === replica.lineup.epoch;
}

/** The relay's route by which the other members of etcd reach this host's. */
export const peerRoute = (cluster: string): string => `${cluster}/peers`;

/** Whether this host has a part in the store: a member of etcd, or a kine. */
export const keepsStore = (record: ClusterRecord): boolean =>
  !record.replica || (ownReplica(record)?.state ?? 'former') !== 'former';
