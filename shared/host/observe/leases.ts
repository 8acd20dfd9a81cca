import type { V1Node } from '@kubernetes/client-node';
import type { Api } from '../../kube/api.ts';
import { hasRunOut, type Lease, paths, readLease } from '../../kube/objects.ts';
import { type ClusterRecord, slotOf } from '../record.ts';

const mostNodesAsked = 50;
const uninitialized = 'node.cloudprovider.kubernetes.io/uninitialized';

export const leaseNamesOf = ({ members }: ClusterRecord): string[] =>
  members.flatMap(({ lease, innerLeases }) => lease ?? innerLeases ?? []);

async function hasInitializedNode(api: Api, signal: AbortSignal): Promise<boolean> {
  const { items } = await api.json<{ items: V1Node[] }>(`${paths.nodes}?limit=${mostNodesAsked}`, { signal });
  return items.some(({ spec }) => !spec?.taints?.some(({ key }) => key === uninitialized));
}

/** The leases that the cluster's controllers should be renewing. k3s starts its scheduler only once it has a node. */
export async function readDueLeases(api: Api, record: ClusterRecord, signal: AbortSignal): Promise<Lease[]> {
  const due: Lease[] = [];
  // In turn, since each request beside another would take a handshake of its own.
  for (const name of leaseNamesOf(record)) {
    const lease = await readLease(api, name, signal);
    if (!lease) continue;
    const mayWait = name === 'kube-scheduler' && slotOf(record).spec.distribution === 'k3s';
    if (!mayWait || !hasRunOut(lease) || (await hasInitializedNode(api, signal))) due.push(lease);
  }
  return due;
}
