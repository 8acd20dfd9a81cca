import type { Inspection } from '../../shared/contract/host.ts';
import { frontAt, replicasIn } from '../../shared/contract/lineup.ts';
import {
  advertisedOf,
  type ClusterRecord,
  hasKubernetesApi,
  isReplicated,
} from '../../shared/host/record.ts';
import type { Api } from '../../shared/kube/api.ts';
import { readEndpoints } from '../../shared/kube/objects.ts';
import { redact } from '../../shared/system/redact.ts';
import { surveyNodes } from './nodes/versions.ts';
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

/** What the scheduler needs for a roll's checks. */
export async function inspect(api: Api, record: ClusterRecord, signal: AbortSignal): Promise<Inspection> {
  const advertised = advertisedOf(record);
  if (!hasKubernetesApi(record))
    return { advertised, endpoints: [advertised], kubelets: [], kubeProxies: [], nodes: 0 };
  const [endpoints, nodes, metrics, webhooks] = await Promise.all([
    readEndpoints(api, signal),
    surveyNodes(api, signal),
    readMetrics(api, signal),
    listWebhooks(api, signal),
  ]);
  const errorRate = metrics && metrics.served.errors / (metrics.served.requests || 1);
  return {
    advertised: expectedEndpoint(record, endpoints),
    endpoints,
    ...nodes,
    deprecated: metrics?.deprecated,
    webhooks: webhooks && onStartUp(webhooks),
    leases: webhooks && (await tryLeases(api, record, onLeases(webhooks), signal)),
    errorRate,
  };
}
