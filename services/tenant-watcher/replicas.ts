// What a roll's checks must allow for in a cluster with several hosts.

import { frontAt } from '../../shared/contract/lineup.ts';
import { type ClusterRecord, isReplicated, ownReplica } from '../../shared/host/record.ts';
import type { Lease } from '../../shared/kube/objects.ts';

/** The lease in `kube-system` of the replica that writes the `kubernetes` endpoint. */
export const endpointLease = 'baton-endpoint';

export const frontsInLineup = (record: ClusterRecord): string[] =>
  (isReplicated(record) && record.replica?.lineup.replicas.map(frontAt)) || [];

/** The endpoint lists only the fronts that are ready, so any of them may be missing, but not all. */
export const listsOnly = (endpoints: string[], fronts: string[]): boolean =>
  endpoints.length > 0 && endpoints.every((each) => fronts.includes(each));

/** Whether a lease is one that a roll on this host does not move. */
export function isForeign({ metadata, spec }: Lease, record: ClusterRecord): boolean {
  if (metadata?.name === endpointLease) return true;
  const [own, holder] = [ownReplica(record), spec?.holderIdentity?.toLowerCase()];
  if (!own || !holder || !record.members.some(({ lease }) => lease === metadata?.name)) return false;
  return !holder.startsWith(`${own.hostname.toLowerCase()}_`);
}
