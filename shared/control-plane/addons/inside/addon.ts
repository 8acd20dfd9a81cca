// An add-on inside a cluster is a list of objects, which Baton keeps by server-side apply.

import type { KubernetesObject, V1PolicyRule } from '@kubernetes/client-node';
import { type Api, isStatus } from '../../../kube/api.ts';
import { applyAt, objectPath } from '../../../kube/objects.ts';

export interface Kept {
  object: KubernetesObject & { apiVersion: string; kind: string } & Record<string, unknown>;
  /** More fields, which Baton keeps only until somebody else changes them. */
  defaults?: object;
}

export const managedBy = { label: 'app.kubernetes.io/managed-by', value: 'baton' };

const takenOver = 'baton/taken-over';

/** An object in `kube-system`, unless it has no namespace or `metadata` names another. */
export function kept(
  apiVersion: string,
  kind: string,
  name: string,
  { metadata, ...fields }: KubernetesObject & Record<string, unknown> = {},
  defaults?: object,
): Kept {
  const namespace = kind.startsWith('Cluster') ? undefined : 'kube-system';
  const labels = { ...metadata?.labels, [managedBy.label]: managedBy.value };
  return {
    object: { apiVersion, kind, metadata: { name, namespace, ...metadata, labels }, ...fields },
    defaults,
  };
}

const apiGroup = 'rbac.authorization.k8s.io';

interface Subject {
  kind: 'User' | 'Group' | 'ServiceAccount';
  name: string;
}

const subjectsOf = (subjects: Subject[]): object[] =>
  subjects.map((each) => ({
    ...each,
    ...(each.kind === 'ServiceAccount' ? { namespace: 'kube-system' } : { apiGroup }),
  }));

/** Binds one of Kubernetes's own cluster roles. */
export const binding = (name: string, role: string, ...subjects: Subject[]): Kept =>
  kept(`${apiGroup}/v1`, 'ClusterRoleBinding', name, {
    roleRef: { apiGroup, kind: 'ClusterRole', name: role },
    subjects: subjectsOf(subjects),
  });

/** A role and its binding, in one namespace or else in all. */
export function grant(name: string, rules: V1PolicyRule[], subjects: Subject[], namespace?: string): Kept[] {
  const [kind, metadata] = [namespace ? 'Role' : 'ClusterRole', { namespace }];
  return [
    kept(`${apiGroup}/v1`, kind, name, { metadata, rules }),
    kept(`${apiGroup}/v1`, `${kind}Binding`, name, {
      metadata,
      roleRef: { apiGroup, kind, name },
      subjects: subjectsOf(subjects),
    }),
  ];
}

/** Every kind that an add-on has makes its plural with an s. */
export const pathOf = ({ object: { apiVersion, kind, metadata } }: Kept): string =>
  objectPath(apiVersion, `${kind.toLowerCase()}s`, metadata?.namespace, metadata?.name ?? '');

export async function applyAddon(api: Api, addon: Kept[], signal?: AbortSignal): Promise<void> {
  for (const each of addon) {
    await applyAt(api, pathOf(each), each.object, { signal });
    if (!each.defaults) continue;
    const { apiVersion, kind, metadata } = each.object;
    const body = { apiVersion, kind, metadata: { name: metadata?.name }, ...each.defaults };
    await applyAt(api, pathOf(each), body, { manager: 'baton-defaults', force: false, signal }).catch(
      (error) => (isStatus(error, 409) ? undefined : Promise.reject(error)),
    );
  }
}

const isOurs = (found: KubernetesObject | undefined): boolean =>
  found?.metadata?.labels?.[managedBy.label] === managedBy.value;

function patchMetadata(api: Api, each: Kept, metadata: object, signal?: AbortSignal): Promise<unknown> {
  const headers = { 'content-type': 'application/merge-patch+json' };
  return api.find(pathOf(each), { method: 'PATCH', headers, body: { metadata }, signal });
}

/** Marks those of an add-on's objects that the cluster already has, as kubeadm's do, so that they are never deleted. */
export async function noteTakeover(api: Api, addon: Kept[], signal?: AbortSignal): Promise<void> {
  if (await isInstalled(api, addon, signal)) return;
  for (const each of addon) {
    const found = await api.find<KubernetesObject>(pathOf(each), { signal });
    if (found && !isOurs(found))
      await patchMetadata(api, each, { annotations: { [takenOver]: 'true' } }, signal);
  }
}

/** The first object is the first to be made and the last to be removed. */
export const isInstalled = async (api: Api, [first]: Kept[], signal?: AbortSignal): Promise<boolean> =>
  first !== undefined && isOurs(await api.find<KubernetesObject>(pathOf(first), { signal }));

/** An object of the same name that Baton has not made is the user's, and stays. So does all of an add-on that was taken over. */
export async function removeAddon(api: Api, addon: Kept[], signal?: AbortSignal): Promise<void> {
  if (!(await isInstalled(api, addon, signal))) return;
  const found = await Promise.all(addon.map((each) => api.find<KubernetesObject>(pathOf(each), { signal })));
  const isHandedBack = found.some((each) => each?.metadata?.annotations?.[takenOver]);
  for (const [at, each] of [...addon.entries()].reverse()) {
    if (!isOurs(found[at])) continue;
    const uid = found[at]?.metadata?.uid;
    if (isHandedBack) await patchMetadata(api, each, { labels: { [managedBy.label]: null } }, signal);
    else await api.find(pathOf(each), { method: 'DELETE', body: { preconditions: { uid } }, signal });
  }
}

/** A pod that must run on every node, whatever its taints, and before it has a pod network. */
export const onEveryNode = {
  hostNetwork: true,
  priorityClassName: 'system-node-critical',
  nodeSelector: { 'kubernetes.io/os': 'linux' },
  tolerations: [{ operator: 'Exists' }],
};
