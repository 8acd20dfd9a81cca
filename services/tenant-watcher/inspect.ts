import type { V1Node } from '@kubernetes/client-node';
import type { Inspection } from '../../shared/contract/host.ts';
import { frontAt, replicasIn } from '../../shared/contract/lineup.ts';
import {
  advertisedOf,
  type ClusterRecord,
  hasKubernetesApi,
  isReplicated,
} from '../../shared/host/record.ts';
import type { Api } from '../../shared/kube/api.ts';
import { paths, readEndpoints } from '../../shared/kube/objects.ts';
import { redact } from '../../shared/system/redact.ts';
import { kubeProxies } from './kube-proxies.ts';
import { leadersIn, leaseProblem } from './proof/leases.ts';
import { frontsInLineup, listsOnly } from './replicas.ts';
import { readMetrics } from './server-metrics.ts';
import { listWebhooks, onLeases, onStartUp } from './webhooks.ts';

/** Rules cannot tell whether a webhook is slow, so the controllers' writes are tried. */
async function tryLeases(
  api: Api,
  record: ClusterRecord,
  webhooks: string[],
  signal: AbortSignal,
): Promise<Inspection['leases']> {
  if (webhooks.length === 0) return { webhooks };
  const problem = await leaseProblem(api, leadersIn(record, record.activeSlot), signal);
  return { webhooks, problem: problem && redact(problem) };
}

/** What the endpoint should hold. With several hosts that is what it does hold, if it lists only their fronts. */
export function expectedEndpoint(record: ClusterRecord, endpoints: string[]): string {
  if (!isReplicated(record)) return advertisedOf(record);
  if (listsOnly(endpoints, frontsInLineup(record))) return endpoints.join();
  return replicasIn(record.replica?.lineup, 'serving').map(frontAt).sort().join() || advertisedOf(record);
}

/** What the scheduler needs for a roll's checks. It names one node for each kubelet version. */
export async function inspect(api: Api, record: ClusterRecord, signal: AbortSignal): Promise<Inspection> {
  const advertised = advertisedOf(record);
  if (!hasKubernetesApi(record))
    return { advertised, endpoints: [advertised], kubelets: [], kubeProxies: [], nodes: 0 };
  const [endpoints, { items }, metrics, webhooks, proxies] = await Promise.all([
    readEndpoints(api, signal),
    api.list<V1Node>(paths.nodes, { signal }),
    readMetrics(api, signal),
    listWebhooks(api, signal),
    kubeProxies(api, signal),
  ]);
  const byVersion = new Map(
    items.map((node) => [node.status?.nodeInfo?.kubeletVersion ?? '', node.metadata?.name ?? '']),
  );
  // A node that no kubelet has reported on has not joined.
  byVersion.delete('');
  const kubelets = [...byVersion].map(([version, node]) => ({ node, version }));
  const errorRate = metrics && metrics.served.errors / (metrics.served.requests || 1);
  return {
    advertised: expectedEndpoint(record, endpoints),
    endpoints,
    kubelets,
    kubeProxies: proxies,
    nodes: items.length,
    deprecated: metrics?.deprecated,
    webhooks: webhooks && onStartUp(webhooks),
    leases: webhooks && (await tryLeases(api, record, onLeases(webhooks), signal)),
    errorRate,
  };
}
