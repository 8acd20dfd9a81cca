import type { V1Node } from '@kubernetes/client-node';
import { tallyOf } from '../../shared/contract/counts.ts';
import { terminates } from '../../shared/contract/front.ts';
import type { Baseline, Vitals } from '../../shared/contract/host.ts';
import { slotApi, unreadiness } from '../../shared/host/access.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { readDueLeases } from '../../shared/host/observe/leases.ts';
import { type ClusterRecord, hasKubernetesApi, memberOf, slotOf } from '../../shared/host/record.ts';
import { countRequests } from '../../shared/host/terminator/client.ts';
import { type Api, using } from '../../shared/kube/api.ts';
import { hasRunOut, paths } from '../../shared/kube/objects.ts';
import { messageOf } from '../../shared/system/errors.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { secondsBetween, timestamp } from '../../shared/system/time.ts';
import { readiness } from './observation.ts';
import { isForeign } from './replicas.ts';
import { readMetrics } from './server-metrics.ts';

/** In a large cluster some node is always on its way out. */
const nodeShare = 0.1;

async function staleLeases(api: Api, record: ClusterRecord, signal: AbortSignal): Promise<string[]> {
  return (await readDueLeases(api, record, signal)).flatMap((lease) => {
    if (isForeign(lease, record) || !hasRunOut(lease)) return [];
    const seconds = Math.round(secondsBetween(lease.spec?.renewTime ?? '', timestamp()));
    return `lease ${lease.metadata?.name} has not been renewed for ${seconds}s`;
  });
}

async function lostNodes(api: Api, baseline: Baseline, signal: AbortSignal): Promise<string[]> {
  const wereReady = new Set(
    Object.keys(baseline.nodes).filter((name) => baseline.nodes[name]?.status === 'True'),
  );
  if (wereReady.size === 0) return [];
  const { items } = await api.list<V1Node>(`${paths.nodes}?resourceVersion=0`, { signal });
  const lost = items
    .filter((node) => readiness(node).status !== 'True')
    .map(({ metadata }) => metadata?.name ?? '')
    .filter((name) => wereReady.has(name));
  return lost.length > nodeShare * wereReady.size
    ? [`${lost.length} of ${wereReady.size} nodes are no longer Ready: ${lost.slice(0, 5).join(', ')}`]
    : [];
}

function restartedSince(record: ClusterRecord, since: string): string[] {
  const { stack = [], programs } = slotOf(record);
  return stack
    .filter((name) => name in programs)
    .filter((name) => {
      const member = memberOf(record, name, record.activeSlot);
      return !member || !isAlive(member.instance) || (member.startedAt ?? '') > since;
    });
}

/** One look at the serving slot, whose handover ended at `since`. */
export async function takeVitals(
  layout: Layout,
  record: ClusterRecord,
  { baseline, since }: { baseline: Baseline; since: string },
  signal: AbortSignal,
): Promise<Vitals> {
  const restarted = restartedSince(record, since);
  return using(slotApi(layout, record), async (api) => {
    const unready = await unreadiness(api, slotOf(record), signal).catch(
      (error) => `the server does not answer: ${messageOf(error)}`,
    );
    if (unready || !hasKubernetesApi(record)) return { restarted, complaints: unready ? [unready] : [] };
    const [complaints, requests] = await Promise.all([
      Promise.all([staleLeases(api, record, signal), lostNodes(api, baseline, signal)]).catch((error) => [
        messageOf(error),
      ]),
      countRequests(layout, record.name),
    ]);
    // A terminating front also counts the requests that never reached the server.
    const served =
      requests && terminates(slotOf(record).spec)
        ? tallyOf(requests[record.activeSlot], (status) => status >= 500)
        : (await readMetrics(api, signal))?.served;
    return { restarted, complaints: complaints.flat(), served, requests };
  });
}
