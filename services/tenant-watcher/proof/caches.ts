// On kine, a server that starts during a write can miss that write for good. A list has the highest revision that is
// committed, although a lower one may be about to commit, and the watch that keeps the cache begins after the list.

import type { KubernetesObject } from '@kubernetes/client-node';
import { firstItems } from '../../../shared/contract/words.ts';
import { type Api, ApiError } from '../../../shared/kube/api.ts';
import { eachOf } from '../../../shared/kube/readable.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { pauseAfter, type Slots } from './ability.ts';

/** How long the new slot's kine may take to learn of a write through another. */
const patienceMs = 10_000;
const fromCache = '?resourceVersion=0';
const onlyMetadata = (as: string): Record<string, string> => ({
  accept: `application/json;as=${as};g=meta.k8s.io;v=v1`,
});

/** Each object's resource version, by the object's path. */
type Versions = Map<string, string | undefined>;

/** Undefined if the server does not serve the resource, which other parts of the proof judge. */
async function cachedIn(api: Api, collection: string, signal: AbortSignal): Promise<Versions | undefined> {
  const options = { headers: onlyMetadata('PartialObjectMetadataList'), timeoutMs: 0, signal };
  const list = await api
    .json<{ items?: KubernetesObject[] }>(collection + fromCache, options)
    .catch((error) => (error instanceof ApiError ? undefined : Promise.reject(error)));
  const entryOf = ({
    metadata: { namespace, name = '', resourceVersion } = {},
  }: KubernetesObject): [string, string | undefined] => {
    const path = namespace ? collection.replace(/[^/]+$/, `namespaces/${namespace}/$&`) : collection;
    return [`${path}/${encodeURIComponent(name)}`, resourceVersion];
  };
  return list && new Map(list.items?.map(entryOf));
}

/** The objects about which the two caches disagree, with the new slot's versions. Most are merely being written. */
async function disputed({ old, fresh, signal }: Slots, collections: string[]): Promise<Versions> {
  const found: Versions = new Map();
  await eachOf(collections, async (collection) => {
    const [theirs, ours] = await Promise.all([old, fresh].map((api) => cachedIn(api, collection, signal)));
    if (!theirs || !ours) return;
    for (const path of [...theirs.keys(), ...ours.keys()])
      if (theirs.get(path) !== ours.get(path)) found.set(path, ours.get(path));
  });
  return found;
}

/** Proves that the new slot's caches have missed no write to these collections. */
export async function proveCaches(slots: Slots, collections: string[]): Promise<void> {
  const { fresh, signal } = slots;
  // Events have no cache.
  const open = await disputed(
    slots,
    collections.filter((each) => each !== '/api/v1/events'),
  );
  const options = { headers: onlyMetadata('PartialObjectMetadata'), timeoutMs: 0, signal };
  const versionAt = async (path: string): Promise<string | undefined> =>
    (await fresh.find<KubernetesObject>(path, options))?.metadata?.resourceVersion;

  for (const start = performance.now(); ; ) {
    const isLast = performance.now() - start > patienceMs;
    await eachOf([...open], async ([path, listed]) => {
      // Any later write replaces the whole object in the cache. A read without a version comes from the store.
      if ((await versionAt(path + fromCache)) !== listed || (await versionAt(path)) === listed)
        open.delete(path);
    });
    if (open.size === 0) return;
    if (isLast)
      throw new BatonError(
        'GateFailed',
        `the new slot has missed a write as it started, which kine allows to happen: ${firstItems([...open.keys()], 3).join(', ')}. Nothing is lost, so roll again`,
      );
    await pauseAfter(performance.now() - start, signal);
  }
}
