// Has a server store objects anew, under its present encryption key and in its present storage version.
import type { V1ObjectMeta } from '@kubernetes/client-node';
import { messageOf } from '../system/errors.ts';
import { sleep } from '../system/time.ts';
import { type Api, isStatus } from './api.ts';
import { onlyMetadata, pathIn } from './objects.ts';

/** Each rewrite is a write to the store and an event for every watcher, so clients must be left most of the room. */
const writesPerSecond = 50;

export interface Rewritten {
  count: number;
  /** The objects that the server would not store again, each with its answer. */
  problems: Map<string, string>;
}

/** Lists in one go, since a list that waited for the writes would outlast the store's history. */
async function metadataIn(api: Api, collection: string, signal: AbortSignal): Promise<V1ObjectMeta[]> {
  const all: V1ObjectMeta[] = [];
  for await (const { items } of api.pages(collection, {
    headers: onlyMetadata('PartialObjectMetadataList'),
    signal,
  }))
    for (const { metadata: { name, namespace, resourceVersion } = {} } of items)
      all.push({ name, namespace, resourceVersion });
  return all;
}

/**
 * Rewrites each object of a collection that nobody has written after the revision `since`. A rewrite changes the
 * object's resourceVersion, so to leave out the objects in use spares their writers a conflict. It also lets a
 * rewrite that was interrupted go on where it stopped.
 */
export async function rewriteObjects(
  api: Api,
  collection: string,
  since: number,
  signal: AbortSignal,
): Promise<Rewritten> {
  const result: Rewritten = { count: 0, problems: new Map() };
  for (const { resourceVersion, ...object } of await metadataIn(api, collection, signal)) {
    if (Number(resourceVersion) > since) continue;
    const path = pathIn(collection, object);
    const pace = sleep(1000 / writesPerSecond);
    try {
      await api.json(path, {
        method: 'PATCH',
        headers: { 'content-type': 'application/merge-patch+json' },
        body: { metadata: { resourceVersion } },
        timeoutMs: 60_000,
        signal,
      });
      result.count++;
    } catch (error) {
      signal.throwIfAborted();
      // Someone else has deleted or written the object meanwhile, which does as well.
      if (!isStatus(error, 404, 409)) result.problems.set(path, messageOf(error));
    }
    await pace;
  }
  return result;
}
