import type { V1Node } from '@kubernetes/client-node';
import type { Inspection } from '../../shared/contract/host.ts';
import { advertisedOf, type ClusterRecord, hasKubernetesApi } from '../../shared/host/record.ts';
import type { Api } from '../../shared/kube/api.ts';
import { paths, readEndpoints } from '../../shared/kube/objects.ts';

/** What the scheduler needs to judge skew and the endpoint. It names one node for each kubelet version. */
export async function inspect(api: Api, record: ClusterRecord, signal: AbortSignal): Promise<Inspection> {
  const advertised = advertisedOf(record);
  if (!hasKubernetesApi(record)) return { advertised, endpoints: [advertised], kubelets: [], nodes: 0 };
  const [endpoints, { items }] = await Promise.all([
    readEndpoints(api, signal),
    api.list<V1Node>(paths.nodes, { signal }),
  ]);
  const byVersion = new Map(
    items.map((node) => [node.status?.nodeInfo?.kubeletVersion ?? '', node.metadata?.name ?? '']),
  );
  // A node that no kubelet has reported on has not joined.
  byVersion.delete('');
  const kubelets = [...byVersion].map(([version, node]) => ({ node, version }));
  return { advertised, endpoints, kubelets, nodes: items.length };
}
