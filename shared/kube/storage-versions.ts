import type { V1APIResourceList, V1APIService } from '@kubernetes/client-node';
import { type Api, withQuery } from './api.ts';

/** The server's own APIs. The storage version of a custom resource is its author's business, and no upgrade changes it. */
const builtIn = withQuery('/apis/apiregistration.k8s.io/v1/apiservices', {
  labelSelector: 'kube-aggregator.kubernetes.io/automanaged=onstart',
});

/** The core group has only ever had one version, and the Events of the second group are stored as the core group's. */
const unchanging = ['', 'events.k8s.io'];

export interface Stored {
  collection: string;
  /** It stands for the version in which the server stores the resource, also while the server emulates a minor. */
  hash: string;
}

/** How a server stores each resource whose storage version an upgrade can change, by names such as `deployments.apps`. */
export async function storageVersions(api: Api, signal: AbortSignal): Promise<Map<string, Stored>> {
  const { items } = await api.list<V1APIService>(builtIn, { signal });
  const preferredFirst = items
    .flatMap(({ spec }) => spec ?? [])
    .sort((one, other) => other.versionPriority - one.versionPriority);
  const found = new Map<string, Stored>();
  for (const { group = '', version } of preferredFirst) {
    if (unchanging.includes(group)) continue;
    const prefix = `/apis/${group}/${version}`;
    // An APIService can outlast the version that it stands for.
    const { resources = [] } = (await api.find<V1APIResourceList>(prefix, { signal })) ?? {};
    for (const { name, verbs, storageVersionHash: hash } of resources)
      if (hash && verbs.includes('list') && verbs.includes('patch') && !found.has(`${name}.${group}`))
        found.set(`${name}.${group}`, { collection: `${prefix}/${name}`, hash });
  }
  return found;
}
