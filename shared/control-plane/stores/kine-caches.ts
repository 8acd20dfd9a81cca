// Finds the writes that a server on kine has missed as it started. A list has the highest revision that is committed,
// although a lower one may be about to commit, and the watch that keeps the server's cache begins after the list.

import { once, setMaxListeners } from 'node:events';
import { basename, dirname } from 'node:path';
import type { KubernetesObject } from '@kubernetes/client-node';
import { firstItems } from '../../contract/words.ts';
import { type Api, ApiError, using } from '../../kube/api.ts';
import { onlyMetadata, pathIn } from '../../kube/objects.ts';
import { failingReads, isFilling, servedBy, wholeRead } from '../../kube/readable.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { mapSome } from '../../system/map-some.ts';
import { bounded, sleep } from '../../system/time.ts';
import type { Audit } from '../members/member.ts';
import type { Slot } from '../members/slot.ts';
import { connectToStore } from './grpc.ts';
import { History, type Write } from './history.ts';

const lookMs = 50;
/** Time enough for a cache that has begun to ask for its list. */
const listingMs = 2000;
/** How long a cache may trail its kine. */
const patienceMs = 10_000;

/** The resources that are not stored under their own names. */
const oddFolders = new Map([
  ['/api/v1/endpoints', 'services/endpoints'],
  ['/api/v1/nodes', 'minions'],
  ['/api/v1/replicationcontrollers', 'controllers'],
  ['/api/v1/services', 'services/specs'],
  ['/apis/networking.k8s.io/v1/ingresses', 'ingress'],
]);

/**
 * The paths of a collection's objects among `keys`. What precedes the resource in a key is not looked at, since a path
 * too many does no harm: the cache and the store agree about it.
 */
export function pathsAmong(keys: string[], collection: string): string[] {
  const folder = `/${oddFolders.get(collection) ?? basename(collection)}`;
  return keys.flatMap((key) => {
    const [name, parent] = [basename(key), dirname(key)];
    return [
      ...(parent.endsWith(folder) ? [pathIn(collection, { name })] : []),
      ...(dirname(parent).endsWith(folder)
        ? [pathIn(collection, { name, namespace: basename(parent) })]
        : []),
    ];
  });
}

/** Lets every cache begin, and returns the objects that were written until each of their caches had made its list. */
async function atRisk(api: Api, history: History, waitMs: number, signal: AbortSignal): Promise<string[]> {
  // Events have no cache.
  const collections = (await servedBy(api, signal)).collections.filter((each) => each !== '/api/v1/events');
  const written = new Set<string>();
  const take = async (writes: Write[]): Promise<void> => {
    for (const { key } of writes) written.add(key);
  };
  for (let filling = collections, start = performance.now(); ; ) {
    const failing = await failingReads(api, filling.map(wholeRead), signal);
    await history.catchUp(take, signal);
    const keys = [...written];
    filling = filling.filter((each) => isFilling(failing.get(wholeRead(each)) ?? ''));
    // One unreadable object can keep a cache filling for good, and must not keep the server from starting.
    const isWritten = filling.some((each) => pathsAmong(keys, each).length > 0);
    if (filling.length === 0 || performance.now() - start > (isWritten ? waitMs : listingMs))
      return collections.flatMap((each) => pathsAmong(keys, each));
    await sleep(lookMs + (performance.now() - start) / 10, signal);
  }
}

/** The objects whose version in the cache stays behind that in the store. */
async function staleAmong(api: Api, paths: string[], signal: AbortSignal): Promise<string[]> {
  const options = { headers: onlyMetadata('PartialObjectMetadata'), timeoutMs: 0, signal };
  const versionAt = (path: string): Promise<string | undefined> =>
    api.json<KubernetesObject>(path, options).then(
      ({ metadata }) => metadata?.resourceVersion,
      (error) => (error instanceof ApiError ? undefined : Promise.reject(error)),
    );
  /** What the cache had at the first look. Any later write replaces the whole object there. */
  const firstSeen = new Map<string, string | undefined>();
  async function isStale(path: string): Promise<boolean> {
    const cached = await versionAt(`${path}?resourceVersion=0`);
    if (!firstSeen.has(path)) firstSeen.set(path, cached);
    // A read of one object without a version comes from the store.
    return cached === firstSeen.get(path) && cached !== (await versionAt(path));
  }

  for (let stale = paths, start = performance.now(); ; ) {
    const waitedMs = performance.now() - start;
    const verdicts = await mapSome(stale, isStale);
    stale = stale.filter((_, at) => verdicts[at]);
    if (stale.length === 0 || waitedMs > patienceMs) return stale;
    await sleep(lookMs + waitedMs / 10, signal);
  }
}

/** The audit of a server that starts on the kine at `url`. Its cost grows with the writes during the start. */
export function auditCaches(slot: Slot, url: string): Audit {
  const { config, log } = slot.host;

  /** Without a verdict, a new slot is given up. The active one has no alternative, so it gives undefined. */
  async function withHistory<T>(
    cancelled: AbortSignal,
    use: (history: History, signal: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    const session = connectToStore(slot, url);
    try {
      return await bounded('it', config.bounds.gate + patienceMs, async (deadline) => {
        const signal = AbortSignal.any([cancelled, deadline]);
        // Each request under way listens to it.
        setMaxListeners(0, signal);
        await once(session, 'connect', { signal });
        return use(new History(session, true), signal);
      });
    } catch (error) {
      cancelled.throwIfAborted();
      const message = `the check for missed writes in slot ${slot.name} failed: ${messageOf(error)}`;
      if (slot.name !== slot.record.activeSlot) throw new BatonError('GateFailed', message);
      return void log.warn({ cluster: slot.record.name }, message);
    } finally {
      session.destroy();
    }
  }

  return async (isRunning, cancelled) => {
    const before = isRunning
      ? 0
      : await withHistory(cancelled, (history, signal) => history.settledRevision(signal));
    return async () => {
      const stale = await withHistory(cancelled, (history, signal) =>
        using(slot.api(), async (api) => {
          const paths = await atRisk(api, history.after(before ?? 0), config.bounds.gate / 2, signal);
          return staleAmong(api, paths, signal);
        }),
      );
      return stale?.length
        ? `its caches have missed a write to ${firstItems(stale, 3).join(', ')}`
        : undefined;
    };
  };
}
