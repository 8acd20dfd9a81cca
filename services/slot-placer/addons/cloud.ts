import type { V1Node } from '@kubernetes/client-node';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { BatonError } from '../../../shared/errors.ts';
import { readHostConfig } from '../../../shared/host/config.ts';
import type { CloudProvider } from '../../../shared/host/definitions.ts';
import type { Program } from '../../../shared/host/record.ts';
import { paths } from '../../../shared/kube/objects.ts';
import { readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import type { Host } from '../host.ts';
import { missingMark } from '../members/mark.ts';
import type { Member, Site } from '../members/member.ts';
import { readProgram } from '../programs.ts';
import { asAdmin, grantAccess, revokeAccess, verbs } from './access.ts';

const name = 'cloud-controller-manager';

const rules = [
  { apiGroups: [''], resources: ['nodes'], verbs: verbs.all },
  {
    apiGroups: [''],
    resources: ['nodes/status', 'services', 'services/status'],
    verbs: [...verbs.read, ...verbs.change],
  },
  { apiGroups: ['', 'discovery.k8s.io'], resources: ['endpoints', 'endpointslices'], verbs: verbs.read },
  {
    apiGroups: [''],
    resources: ['configmaps'],
    resourceNames: ['extension-apiserver-authentication'],
    verbs: verbs.read,
  },
  { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: ['create', ...verbs.change] },
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['create'] },
  {
    apiGroups: ['coordination.k8s.io'],
    resources: ['leases'],
    resourceNames: [name],
    verbs: [...verbs.read, ...verbs.change],
  },
];

/** The config is read anew, so that each start has the user's present command. */
function providerOf({ layout }: Host, { cloudProvider }: ClusterSpec): CloudProvider {
  const known = Object.entries(readHostConfig(layout).cloudProviders);
  const [match, second] = known.filter(([key]) => key === (cloudProvider ?? key));
  if (match && !second) return match[1];
  throw new BatonError(
    'BadSpec',
    `cloudProvider must name one of cloudProviders in the host's config.yaml (it has: ${known.map(([key]) => key).join(', ') || 'none'})`,
  );
}

/** It is not asked for its version: a program that ignores the flag would start its work. */
const programOf = ({ command }: CloudProvider): Promise<Program> =>
  readProgram(command[0] ?? '', () => 'unknown');

const nodesFile = (site: Site): string => site.sharedFile(name, 'nodes.json');

async function writeNodes(site: Site, signal: AbortSignal): Promise<void> {
  const { items } = await asAdmin(site, (api) => api.list<V1Node>(paths.nodes, { signal }));
  const nodes = items.map(({ metadata, spec, status }) => ({
    name: metadata?.name,
    providerID: spec?.providerID,
    addresses: status?.addresses ?? [],
  }));
  const text = `${JSON.stringify(nodes)}\n`;
  if (text !== readIfPresent(nodesFile(site))) replaceFile(nodesFile(site), text);
}

/** The user's own program, as the host's config describes it. */
export const cloudControllerManager: Member = {
  name,
  role: 'addon',
  shared: true,
  listens: false,
  opaque: true,
  ports: [],
  findPrograms: async (host, spec) => ({ [name]: await programOf(providerOf(host, spec)) }),
  async prepare(site, signal) {
    const provider = providerOf(site.host, site.spec);
    const program = await programOf(provider);
    site.cluster.update(({ shared }) => Object.assign(shared.programs, { [name]: program }));
    await writeNodes(site, signal);
    return {
      program: program.path,
      args: provider.command.slice(1),
      env: {
        ...provider.env,
        KUBECONFIG: await grantAccess(site, name, rules, signal),
        CLUSTER_NAME: site.record.name,
        NODES_FILE: provider.nodesFile ?? nodesFile(site),
      },
    };
  },
  gate: {
    probe: async ({ site, logPath }) => missingMark(logPath, providerOf(site.host, site.spec).readyMark),
  },
  settings: ({ cloudProvider }) => cloudProvider,
  upkeep: writeNodes,
  leave: (site) => revokeAccess(site, name),
};
