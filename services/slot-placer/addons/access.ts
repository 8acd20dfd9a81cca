import type { V1PolicyRule } from '@kubernetes/client-node';
import { frontAddress } from '../../../shared/host/record.ts';
import { frontEndpoint } from '../../../shared/kube/access.ts';
import { Api, using } from '../../../shared/kube/api.ts';
import { applyObject } from '../../../shared/kube/objects.ts';
import { writeKubeconfig } from '../distributions/kubernetes/credentials.ts';
import type { Site } from '../members/member.ts';

const apiGroup = 'rbac.authorization.k8s.io';

export const verbs = {
  read: ['get', 'list', 'watch'],
  change: ['update', 'patch'],
  all: ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection'],
};

/** Through the front, as the add-on will come: in a roll, the other slot would learn of a change later. */
export function asAdmin<T>(site: Site, use: (api: Api) => Promise<T>): Promise<T> {
  return using(new Api(frontEndpoint(site.host.layout, site.record)), use);
}

/** Gives an add-on a user of its own with these rights, and returns the path of its kubeconfig. */
export async function grantAccess(
  site: Site,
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
  await asAdmin(site, async (api) => {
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
  const path = site.sharedFile(addon, 'kubeconfig');
  await writeKubeconfig(site, path, { commonName: name }, frontAddress(site.record));
  return path;
}

export async function revokeAccess(site: Site, addon: string): Promise<void> {
  await asAdmin(site, (api) =>
    api.find(`/apis/${apiGroup}/v1/clusterrolebindings/baton:${addon}`, { method: 'DELETE' }),
  );
}
