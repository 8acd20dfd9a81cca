import { text } from 'node:stream/consumers';
import type { V1ConfigMap } from '@kubernetes/client-node';
import { messageOf } from '../../system/errors.ts';
import { sleep } from '../../system/time.ts';
import type { Tally } from './tally.ts';
import type { Exchange, Transport } from './transports.ts';

export interface Habits {
  /** The pause after each answer. */
  pauseMs?: () => number;
  /** How long each write's body takes to send. */
  uploadMs?: number;
  /** Whether the time between its answers counts as a gap. */
  busy: boolean;
}

const readEvery = 4;
const uploadPieces = 20;
const afterFailureMs = 20;

export const countOf = (map: V1ConfigMap): number => Number(map.data?.count);

async function* slowly(body: string, ms: number): AsyncGenerator<string> {
  const size = Math.ceil(body.length / uploadPieces);
  for (let at = 0; at < body.length; at += size) {
    if (at > 0) await sleep(ms / uploadPieces);
    yield body.slice(at, at + size);
  }
}

/**
 * A client that counts upwards in a ConfigMap of its own. Each write names the resourceVersion of the write
 * before, so a lost write causes a conflict.
 */
export class Writer {
  readonly name: string;
  /** The last count that the server acknowledged. */
  count = 0;
  readonly #collection: string;
  readonly #transport: Transport;
  readonly #habits: Habits;
  readonly #tally: Tally;
  /** Undefined after a failure, when nobody knows whether the write landed. */
  #version: string | undefined;

  constructor(name: string, collection: string, transport: Transport, habits: Habits, tally: Tally) {
    this.name = name;
    this.#collection = collection;
    this.#transport = transport;
    this.#habits = habits;
    this.#tally = tally;
  }

  async create(): Promise<void> {
    this.#accept(await this.#exchange({ method: 'POST', path: this.#collection, body: this.#body(0) }));
  }

  async run(stop: AbortSignal): Promise<void> {
    const { pauseMs, busy } = this.#habits;
    let answeredAt = performance.now();
    for (let turn = 1; !stop.aborted; turn++) {
      if (!(await this.#attempt(turn % readEvery === 0))) {
        await sleep(afterFailureMs);
        continue;
      }
      if (busy) this.#tally.gap(performance.now() - answeredAt);
      const pause = pauseMs?.();
      if (pause) await sleep(pause, stop).catch(() => {});
      answeredAt = performance.now();
    }
    await this.#attempt(true);
  }

  async #attempt(read: boolean): Promise<boolean> {
    const path = `${this.#collection}/${this.name}`;
    const { uploadMs } = this.#habits;
    this.#tally.counts.requests++;
    try {
      if (read || !this.#version) {
        const map = await this.#exchange({ method: 'GET', path });
        this.#tally.counts.lostWrites += Math.max(0, this.count - countOf(map));
        this.#accept(map);
      } else {
        const body = this.#body(this.count + 1);
        this.#accept(
          await this.#exchange({ method: 'PUT', path, body: uploadMs ? slowly(body, uploadMs) : body }),
        );
      }
      return true;
    } catch (error) {
      this.#version = undefined;
      this.#tally.failed(this.name, messageOf(error));
      return false;
    }
  }

  #body(count: number): string {
    return JSON.stringify({
      metadata: { name: this.name, resourceVersion: this.#version },
      data: { count: String(count) },
    });
  }

  async #exchange(exchange: Exchange): Promise<V1ConfigMap> {
    const { status, body } = await this.#transport.send(exchange);
    const answer = await text(body);
    if (status >= 300)
      throw new Error(`${exchange.method} answered ${status}: ${answer.slice(0, 200).trim()}`);
    return JSON.parse(answer);
  }

  #accept(map: V1ConfigMap): void {
    this.count = countOf(map);
    this.#version = map.metadata?.resourceVersion;
  }
}
