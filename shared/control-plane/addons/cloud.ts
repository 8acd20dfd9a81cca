import type { V1Node } from '@kubernetes/client-node';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { readHostConfig } from '../../host/config.ts';
import type { CloudProvider } from '../../host/definitions.ts';
import type { Program } from '../../host/record.ts';
import { paths } from '../../kube/objects.ts';
import { BatonError } from '../../system/errors.ts';
import { readIfPresent, replaceFile } from '../../system/files.ts';
import type { Host } from '../host.ts';
import { missingMark } from '../members/mark.ts';
import type { Member } from '../members/member.ts';
import { readProgram } from '../members/programs.ts';
import type { Slot } from '../members/slot.ts';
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

/** The user's program is not asked for its version: a program that ignores the flag would start its work. */
const programOf = ({ command }: CloudProvider): Promise<Program> =>
  readProgram(command[0] ?? '', () => 'unknown');

const nodesFile = (slot: Slot): string => slot.sharedFile(name, 'nodes.json');

async function writeNodes(slot: Slot, signal: AbortSignal): Promise<void> {
  const { items } = await asAdmin(slot, (api) => api.list<V1Node>(paths.nodes, { signal }));
  const nodes = items.map(({ metadata, spec, status }) => ({
    name: metadata?.name,
    providerID: spec?.providerID,
    addresses: status?.addresses ?? [],
  }));
  const text = `${JSON.stringify(nodes)}\n`;
  if (text !== readIfPresent(nodesFile(slot))) replaceFile(nodesFile(slot), text);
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
  async prepare(slot, signal) {
    const provider = providerOf(slot.host, slot.spec);
    const program = await programOf(provider);
    slot.cluster.update(({ shared }) => Object.assign(shared.programs, { [name]: program }));
    await writeNodes(slot, signal);
    return {
      program: program.path,
      args: provider.command.slice(1),
      env: {
        ...provider.env,
        KUBECONFIG: await grantAccess(slot, name, rules, signal),
        CLUSTER_NAME: slot.record.name,
        NODES_FILE: provider.nodesFile ?? nodesFile(slot),
      },
    };
  },
  gate: {
    probe: async ({ slot, logPath }) => missingMark(logPath, providerOf(slot.host, slot.spec).readyMark),
  },
  settings: ({ cloudProvider }) => cloudProvider,
  upkeep: writeNodes,
  leave: (slot) => revokeAccess(slot, name),
};
