import type {
  KubernetesObject,
  V1APIGroupList,
  V1APIResourceList,
  V1APIService,
  V1CustomResourceDefinition,
} from '@kubernetes/client-node';
import type { Rehearsal } from '../../../shared/contract/check.ts';
import type { Api } from '../../../shared/kube/api.ts';
import { paths } from '../../../shared/kube/objects.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { becomes } from '../../../shared/system/time.ts';

const mostExamples = 50;
/** A server writes these about itself as it starts, or they expire by themselves. */
const ownTraces = /^events[. ]|^leases\.coordination\.k8s\.io kube-system\/apiserver-|^apiservices\./;

/** All that a server can list. */
export interface Inventory {
  /** Each as `group/version resource`. */
  apis: Set<string>;
  /** By `resource.group`: each object's digest by its name, or why it cannot be listed. */
  resources: Map<string, Map<string, string> | string>;
}

/** A server is ready a moment before it has announced its custom resources. */
export async function awaitDiscovery(api: Api, boundMs: number, signal: AbortSignal): Promise<void> {
  const { items } = await api.list<V1CustomResourceDefinition>(paths.crds, { signal });
  const groups = items
    .filter(({ spec, status }) => status?.acceptedNames?.plural && spec.versions.some(({ served }) => served))
    .map(({ spec }) => spec.group);
  await becomes(
    async () => {
      const announced = (await api.json<{ groups: { name: string }[] }>('/apis', { signal })).groups.map(
        ({ name }) => name,
      );
      return groups.every((group) => announced.includes(group));
    },
    boundMs,
    signal,
  );
}

async function digestsOf(api: Api, path: string, signal: AbortSignal): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  for await (const { items } of api.pages<KubernetesObject>(path, { signal })) {
    for (const { metadata, apiVersion: _, ...rest } of items) {
      const name = [metadata?.namespace, metadata?.name].filter(Boolean).join('/');
      digests.set(
        name,
        digestOf(
          JSON.stringify([{ ...metadata, resourceVersion: undefined, managedFields: undefined }, rest]),
        ),
      );
    }
  }
  return digests;
}

/** Lists each resource once, in its group's most preferred version that has it. */
export async function takeInventory(api: Api, signal: AbortSignal): Promise<Inventory> {
  const [{ groups }, services] = await Promise.all([
    api.json<V1APIGroupList>('/apis', { signal }),
    api.list<V1APIService>('/apis/apiregistration.k8s.io/v1/apiservices', { signal }),
  ]);
  // An aggregated API's data is its own server's.
  const foreign = services.items.flatMap(({ spec }) =>
    spec?.service ? `${spec.group}/${spec.version}` : [],
  );
  const versions = [
    'v1',
    ...groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion)),
  ];
  const inventory: Inventory = { apis: new Set(), resources: new Map() };

  for (const version of versions.filter((each) => !foreign.includes(each))) {
    const [prefix, group] =
      version === 'v1' ? ['/api/v1', ''] : [`/apis/${version}`, `.${version.split('/')[0]}`];
    const found = await api.find<V1APIResourceList>(prefix, { signal });
    for (const { name } of found?.resources.filter(({ verbs }) => verbs.includes('list')) ?? []) {
      inventory.apis.add(`${version} ${name}`);
      const resource = name + group;
      // A version that needs a conversion fails here, and another may not.
      if (inventory.resources.get(resource) instanceof Map || name === 'componentstatuses') continue;
      inventory.resources.set(resource, await digestsOf(api, `${prefix}/${name}`, signal).catch(messageOf));
      signal.throwIfAborted();
    }
  }
  return inventory;
}

function objectsIn({ resources }: Inventory, skipped: (resource: string) => boolean): Map<string, string> {
  const all = [...resources].flatMap(([resource, objects]) =>
    typeof objects === 'string' || skipped(resource)
      ? []
      : [...objects].map(([name, digest]) => [`${resource} ${name}`, digest] as const),
  );
  return new Map(all.filter(([key]) => !ownTraces.test(key)));
}

export function compare(
  before: Inventory,
  after: Inventory,
): Omit<Rehearsal, 'cluster' | 'fromVersion' | 'toVersion' | 'seconds'> {
  const failed = ({ resources }: Inventory, resource: string): boolean =>
    typeof resources.get(resource) === 'string';
  const unreadable = [...after.resources].flatMap(([resource, error]) =>
    typeof error === 'string' ? { resource, error: redact(error), before: failed(before, resource) } : [],
  );
  const stranded = [...before.resources].flatMap(([resource, objects]) =>
    typeof objects !== 'string' && objects.size > 0 && !after.resources.has(resource) ? resource : [],
  );
  const unknown = (resource: string): boolean => failed(before, resource) || failed(after, resource);
  const [old, now] = [objectsIn(before, unknown), objectsIn(after, unknown)];
  const some = (keys: string[]): Rehearsal['added'] => ({
    count: keys.length,
    examples: keys.slice(0, mostExamples),
  });
  return {
    passed: stranded.length === 0 && unreadable.every((each) => each.before),
    resources: after.resources.size,
    objects: [...after.resources.values()].reduce(
      (sum, objects) => sum + (typeof objects === 'string' ? 0 : objects.size),
      0,
    ),
    apisAdded: [...after.apis].filter((api) => !before.apis.has(api)),
    apisRemoved: [...before.apis].filter((api) => !after.apis.has(api)),
    unreadable,
    stranded,
    added: some([...now.keys()].filter((key) => !old.has(key))),
    removed: some([...old.keys()].filter((key) => !now.has(key))),
    changed: some([...now.keys()].filter((key) => old.has(key) && old.get(key) !== now.get(key))),
  };
}
