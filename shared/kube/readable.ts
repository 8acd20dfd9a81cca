// Finds out whether a server can read all of its objects, without fetching any of them.

import type {
  V1APIGroupList,
  V1APIResourceList,
  V1APIService,
  V1CustomResourceDefinition,
} from '@kubernetes/client-node';
import { firstItems } from '../contract/words.ts';
import { messageOf } from '../system/errors.ts';
import { mapSome } from '../system/map-some.ts';
import { type Api, ApiError } from './api.ts';
import { paths } from './objects.ts';

/**
 * A list that is always empty, and succeeds only if the server has decrypted and decoded every object of the
 * resource. A server answers it from its cache, which is not ready until that has happened, and for a resource
 * without a cache it reads the store page by page. Without the selector, it would read only the first page.
 */
export const wholeRead = (collection: string): string =>
  `${collection}?resourceVersion=0&limit=500&labelSelector=baton.invalid%2Fnothing`;

export const resourceOf = (path: string): string => path.replace(/\?.*/, '');

/**
 * Whether the server's cache is merely still filling. From 1.33, a cache that has failed to fill appends the
 * cause, and so does not match.
 */
export const isFilling = (problem: string): boolean => problem.endsWith('storage is (re)initializing');

/** The group versions that another server stores and serves. */
export async function aggregatedVersions(api: Api, signal: AbortSignal): Promise<string[]> {
  const { items } = await api.list<V1APIService>(paths.apiServices, { signal });
  return items.flatMap(({ spec }) => (spec?.service ? `${spec.group}/${spec.version}` : []));
}

/** The collection of each resource that a server stores, in the most preferred version that has it. */
export async function storedCollections(
  api: Api,
  signal: AbortSignal,
  skippedVersions: string[] = [],
): Promise<string[]> {
  const { groups } = await api.json<V1APIGroupList>('/apis', { signal });
  // The Events of this group are those of the core group, and reading them is dear, since they have no cache.
  const skipped = new Set([...skippedVersions, 'events.k8s.io/v1']);
  const prefixesByGroup = groups.map(({ versions }) =>
    versions.flatMap(({ groupVersion }) => (skipped.has(groupVersion) ? [] : `/apis/${groupVersion}`)),
  );
  const collections: string[] = [];
  await mapSome([['/api/v1'], ...prefixesByGroup], async (prefixes) => {
    const seen = new Set<string>();
    for (const prefix of prefixes) {
      const { resources = [] } = (await api.find<V1APIResourceList>(prefix, { signal })) ?? {};
      for (const { name, verbs } of resources) {
        if (!verbs.includes('list') || !verbs.includes('watch') || seen.has(name)) continue;
        seen.add(name);
        collections.push(`${prefix}/${name}`);
      }
    }
  });
  return collections;
}

type Conditions = { type: string; status: string }[] | undefined;
const isTrue = (conditions: Conditions, wanted: string): boolean =>
  conditions?.some(({ type, status }) => type === wanted && status === 'True') ?? false;

/** The collections that a server is meant to serve, a custom resource's in each version, and the paths of the available aggregated APIs. */
export async function servedBy(
  api: Api,
  signal: AbortSignal,
): Promise<{ collections: string[]; aggregated: string[] }> {
  const [custom, aggregated]: [string[], string[]] = [[], []];
  /** Discovery trails the definitions, and for an aggregated API it is another server's. */
  const notBuiltIn: string[] = [];
  for await (const { items } of api.pages<V1CustomResourceDefinition>(paths.crds, { signal })) {
    for (const { metadata, spec, status } of items) {
      const versions = spec.versions.flatMap(({ name, served }) => (served ? `${spec.group}/${name}` : []));
      notBuiltIn.push(...versions);
      if (metadata?.deletionTimestamp || !isTrue(status?.conditions, 'Established')) continue;
      custom.push(...versions.map((version) => `/apis/${version}/${spec.names.plural}`));
    }
  }
  for (const { spec, status } of (await api.list<V1APIService>(paths.apiServices, { signal })).items) {
    if (!spec?.service) continue;
    notBuiltIn.push(`${spec.group}/${spec.version}`);
    if (isTrue(status?.conditions, 'Available')) aggregated.push(`/apis/${spec.group}/${spec.version}`);
  }
  return { collections: [...custom, ...(await storedCollections(api, signal, notBuiltIn))], aggregated };
}

/** The requests that fail, each with what happened. */
export async function failingReads(
  api: Api,
  reads: string[],
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const problems = new Map<string, string>();
  await mapSome(reads, async (path) => {
    // A server is silent while it reads a resource that has no cache, so only the signal bounds this.
    const problem = await api
      .fetch(path, { signal, timeoutMs: path.includes('?') ? 0 : undefined })
      .then(
        ({ status, body }) => (status === 200 ? undefined : new ApiError(status, 'it', body).message),
        messageOf,
      );
    if (problem) problems.set(path, problem);
  });
  return problems;
}

/** The first few of many problems, those with a cause first. */
export function summaryOf(problems: Map<string, string>): string {
  const all = [...problems]
    .map(([path, problem]) => `${resourceOf(path)}: ${problem}`)
    .sort((a, b) => Number(isFilling(a)) - Number(isFilling(b)) || a.localeCompare(b));
  const remedy = all.some((each) => /transform|decrypt/.test(each))
    ? '. If you have removed an encryption key, put it back until you have rewritten those objects'
    : '';
  return firstItems(all, 3).join('; ') + remedy;
}
