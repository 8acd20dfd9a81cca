import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { V1ConfigMap, V1ConfigMapList } from '@kubernetes/client-node';
import { messageOf } from '../../system/errors.ts';
import { sleep } from '../../system/time.ts';
import { ApiError, isStatus } from '../api.ts';
import { eventsIn } from '../watch.ts';
import type { Tally } from './tally.ts';
import type { Transport } from './transports.ts';
import { countOf } from './writer.ts';

const afterFailureMs = 20;

/** Watches the writers' counts, each of which must rise by exactly one. It resumes as an informer does. */
export class Watcher {
  readonly seen = new Map<string, number>();
  readonly #collection: string;
  readonly #transport: Transport;
  readonly #tally: Tally;
  #version: string | undefined;

  constructor(collection: string, transport: Transport, tally: Tally) {
    this.#collection = collection;
    this.#transport = transport;
    this.#tally = tally;
  }

  async list(): Promise<void> {
    const list: V1ConfigMapList = JSON.parse(await text(await this.#get(this.#collection)));
    for (const map of list.items) this.seen.set(map.metadata?.name ?? '', countOf(map));
    this.#version = list.metadata?.resourceVersion;
  }

  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      try {
        if (!this.#version) await this.list();
        const path = `${this.#collection}?watch=true&allowWatchBookmarks=true&resourceVersion=${this.#version}`;
        await this.#follow(await this.#get(path), path).finally(
          () => stop.aborted || this.#tally.watchEnded(),
        );
      } catch (error) {
        if (stop.aborted) return;
        if (isStatus(error, 410)) {
          this.#tally.counts.relists++;
          this.#version = undefined;
        } else {
          this.#tally.failed('watch', messageOf(error));
          await sleep(afterFailureMs);
        }
      }
    }
  }

  async #get(path: string): Promise<Readable> {
    this.#tally.counts.requests++;
    const { status, body } = await this.#transport.send({ method: 'GET', path });
    if (status !== 200) throw new ApiError(status, path, await text(body));
    return body;
  }

  async #follow(body: Readable, path: string): Promise<void> {
    for await (const { type, object } of eventsIn<V1ConfigMap>(body, path)) {
      this.#version = object.metadata?.resourceVersion;
      if (type === 'BOOKMARK' || object.data?.count === undefined) continue;
      const name = object.metadata?.name ?? '';
      this.#tally.counts.events++;
      this.#tally.counts.missedEvents += Math.abs(countOf(object) - (this.seen.get(name) ?? -1) - 1);
      this.seen.set(name, countOf(object));
    }
  }
}
