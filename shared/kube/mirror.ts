import type { KubernetesObject } from '@kubernetes/client-node';
import { sleep } from '../system/time.ts';
import type { Api } from './api.ts';
import { watch } from './watch.ts';

export interface MirrorListener<T> {
  /** Called after the list and after each event, with all objects and those that have just changed. */
  changed(all: Map<string, T>, changed: T[]): void;
  /** Called at each sign that the watch is alive. */
  heard?(): void;
  /** Called when the mirror has lost sight of the server, with when it last heard from it. */
  lost?(error: unknown, heardAt: number): void;
}

export const keyOf = ({ metadata }: KubernetesObject): string =>
  metadata?.namespace ? `${metadata.namespace}/${metadata.name}` : `${metadata?.name}`;

/** Lists and watches until the signal aborts. After any error it backs off and lists again. */
export async function mirror<T extends KubernetesObject>(
  api: Api,
  path: string,
  signal: AbortSignal,
  listener: MirrorListener<T>,
  { key = keyOf, watchSeconds }: { key?: (object: T) => string; watchSeconds?: number } = {},
): Promise<void> {
  let heardAt = Date.now();
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      let { items, resourceVersion } = await api.list<T>(path, { signal });
      const all = new Map(items.map((item) => [key(item), item]));
      heardAt = Date.now();
      listener.changed(all, items);
      for (;;) {
        // A server that ends watches at once must not be asked in a tight loop.
        const pace = sleep(200);
        for await (const { type, object } of watch<T>(api, path, resourceVersion, signal, watchSeconds)) {
          failures = 0;
          heardAt = Date.now();
          resourceVersion = object.metadata?.resourceVersion;
          if (type === 'BOOKMARK') continue;
          if (type === 'DELETED') all.delete(key(object));
          else all.set(key(object), object);
          listener.changed(all, [object]);
        }
        heardAt = Date.now();
        listener.heard?.();
        await pace;
      }
    } catch (error) {
      if (signal.aborted) return;
      listener.lost?.(error, heardAt);
      await sleep(Math.min(100 * 2 ** failures, 3000), signal).catch(() => {});
    }
  }
}
