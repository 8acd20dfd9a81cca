import type { Written } from '../../../shared/bus/bucket.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import type { Queue } from '../storage.ts';
import { queueOf, type Scheduler } from '../storage.ts';
import { withLock } from './lock.ts';
import { runFirst } from './run.ts';

const retryMs = 500;

/** Repeats `work` after each failure, such as a loss of NATS, until it succeeds or the scheduler stops. */
export async function persevere(
  { log, signal }: Scheduler,
  what: string,
  work: () => Promise<void>,
): Promise<void> {
  while (!signal.aborted) {
    try {
      return await work();
    } catch (error) {
      if (!signal.aborted) log.warn(`${what} will be tried again: ${messageOf(error)}`);
      await sleep(retryMs, signal).catch(() => {});
    }
  }
}

/** Works through each cluster's queue by itself, so that no cluster waits for another. */
export class Dispatcher {
  readonly #scheduler: Scheduler;
  readonly #workers = new Map<string, Promise<void>>();
  /** Clusters whose queue has changed since their worker last looked. */
  readonly #stale = new Set<string>();
  /** For each cluster, what its roll wants called at a change of the queue. */
  readonly #listeners = new Map<string, () => void>();

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** Takes a write of a queue. An empty queue concerns only a worker that is still at it. */
  notice(queue: Written<Queue>): void {
    const cluster = queue.key;
    if (!queue.mayHave('id') && !this.#workers.has(cluster)) return;
    this.#stale.add(cluster);
    this.#listeners.get(cluster)?.();
    if (!this.#workers.has(cluster)) this.#workers.set(cluster, this.#work(cluster));
  }

  /** Every scheduler has a worker at each queue that is not empty, with its lock or waiting for it. */
  async depths(): Promise<[cluster: string, depth: number][]> {
    const depthOf = async (cluster: string): Promise<[string, number]> => [
      cluster,
      (await queueOf(this.#scheduler, cluster)).length,
    ];
    return (await Promise.all([...this.#workers.keys()].map(depthOf))).filter(([, depth]) => depth > 0);
  }

  /** Resolves when every worker has let go of its lock. */
  async stopped(): Promise<void> {
    await Promise.all(this.#workers.values());
  }

  async #work(cluster: string): Promise<void> {
    const scheduler = this.#scheduler;
    const head = async (): Promise<string | undefined> => (await queueOf(scheduler, cluster))[0]?.id;
    const runQueue = async (signal: AbortSignal): Promise<void> => {
      for (let id = await head(); id && !signal.aborted; id = await head())
        await runFirst(scheduler, cluster, id, signal, (listener) => this.#listeners.set(cluster, listener));
      signal.throwIfAborted();
    };
    while (this.#stale.delete(cluster)) {
      await persevere(scheduler, `the queue of ${cluster}`, () =>
        withLock(scheduler, cluster, async () => (await head()) !== undefined, runQueue),
      );
    }
    this.#listeners.delete(cluster);
    this.#workers.delete(cluster);
  }
}
