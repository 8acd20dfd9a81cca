import type { V1Node } from '@kubernetes/client-node';
import type { Inspection } from '../../../shared/contract/host.ts';
import type { NodeGroup } from '../../../shared/contract/nodes.ts';
import { withBlocked } from '../../../shared/contract/nodes.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { actsAs, hasKubernetesApi, slotOf } from '../../../shared/host/record.ts';
import type { Api } from '../../../shared/kube/api.ts';
import { paths } from '../../../shared/kube/objects.ts';
import type { Sighted } from './kube-proxies.ts';
import { kubeProxyPods } from './kube-proxies.ts';

const [mostVersions, mostNamed] = [50, 5];

function byVersion(all: Sighted[]): [string, Sighted[]][] {
  const groups = new Map<string, Sighted[]>();
  for (const each of all)
    (groups.get(each.version) ?? groups.set(each.version, []).get(each.version))?.push(each);
  return [...groups].sort(([one], [other]) => one.localeCompare(other, 'en', { numeric: true }));
}

const groupsOf = (program: NodeGroup['program'], groups: [string, Sighted[]][]): NodeGroup[] =>
  groups.slice(0, mostVersions).map(([version, all]) => ({
    program,
    version,
    count: all.length,
    nodes: all.slice(0, mostNamed).map(({ node }) => node),
  }));

/** What runs on the nodes. For a roll's checks, it also names one node or pod for each version. */
export async function surveyNodes(
  api: Api,
  signal: AbortSignal,
): Promise<Pick<Inspection, 'kubelets' | 'kubeProxies' | 'nodes'> & { nodeGroups: NodeGroup[] }> {
  const [{ items }, pods] = await Promise.all([
    api.list<V1Node>(paths.nodes, { signal }),
    kubeProxyPods(api, signal),
  ]);
  const kubelets = byVersion(
    items.flatMap(({ metadata: { name = '' } = {}, status }) => {
      const version = status?.nodeInfo?.kubeletVersion;
      // A node that no kubelet has reported on has not joined.
      return version ? { name, node: name, version } : [];
    }),
  );
  const proxies = pods && byVersion(pods).slice(0, mostVersions);
  return {
    nodes: items.length,
    kubelets: kubelets.map(([version, all]) => ({ node: all.at(-1)?.name ?? '', version })),
    kubeProxies: proxies?.map(([version, all]) => ({ pod: all.at(-1)?.name ?? '', version })),
    nodeGroups: [...groupsOf('kubelet', kubelets), ...groupsOf('kube-proxy', proxies ?? [])],
  };
}

/** For a cluster's status. The version of a custom server need not be one of Kubernetes. */
export async function nodeVersions(
  api: Api,
  record: ClusterRecord,
  signal: AbortSignal,
): Promise<NodeGroup[]> {
  if (!hasKubernetesApi(record)) return [];
  const { nodeGroups } = await surveyNodes(api, signal);
  return slotOf(record).custom ? nodeGroups : withBlocked(nodeGroups, actsAs(slotOf(record)));
}
