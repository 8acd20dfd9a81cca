import type { V1PolicyRule } from '@kubernetes/client-node';
import { frontEndpoint } from '../../host/access.ts';
import { frontAddress } from '../../host/record.ts';
import { Api, using } from '../../kube/api.ts';
import { applyObject } from '../../kube/objects.ts';
import type { Slot } from '../members/slot.ts';
import { writeKubeconfig } from '../pki/credentials.ts';

const apiGroup = 'rbac.authorization.k8s.io';

export const verbs = {
  read: ['get', 'list', 'watch'],
  change: ['update', 'patch'],
  all: ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection'],
};

/** Through the front, as the add-on will come: in a roll, the other slot would learn of a change later. */
export function asAdmin<T>(slot: Slot, use: (api: Api) => Promise<T>): Promise<T> {
  return using(new Api(frontEndpoint(slot.host.layout, slot.record)), use);
}

/** Gives an add-on a user of its own with these rights, and returns the path of its kubeconfig. */
export async function grantAccess(
  slot: Slot,
  addon: string,
  rules: V1PolicyRule[],
  signal: AbortSignal,
): Promise<string> {
  const name = `baton:${addon}`;
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
  const binding = {
    roleRef: { apiGroup, kind: 'ClusterRole', name },
    subjects: [{ apiGroup, kind: 'User', name }],
  };
  await asAdmin(slot, async (api) => {
    await applyObject(
      api,
      `/apis/${apiGroup}/v1/clusterroles`,
      { ...common, kind: 'ClusterRole', rules },
      signal,
    );
    await applyObject(
      api,
      `/apis/${apiGroup}/v1/clusterrolebindings`,
      { ...common, kind: 'ClusterRoleBinding', ...binding },
      signal,
    );
  });
  const path = slot.sharedFile(addon, 'kubeconfig');
  await writeKubeconfig(slot, path, { commonName: name }, frontAddress(slot.record));
  return path;
}

export async function revokeAccess(slot: Slot, addon: string): Promise<void> {
  await asAdmin(slot, (api) =>
    api.find(`/apis/${apiGroup}/v1/clusterrolebindings/baton:${addon}`, { method: 'DELETE' }),
  );
}
