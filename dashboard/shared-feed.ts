import { setMaxListeners } from 'node:events';
import type { Client } from '../shared/client/client.ts';
import { messageOf } from '../shared/system/errors.ts';
import { sleep } from '../shared/system/time.ts';
import { feed, retryMs } from './feed.ts';
import { Journal } from './journal.ts';
import type { News, Outage, Update } from './news.ts';

/** With no viewer for this long, the feed stops, so that an idle dashboard costs the hosts nothing. */
const idleMs = 60_000;

/** One feed for all viewers, who each ask for what is new. It asks the scheduler no more for ten tabs than for one. */
export class SharedFeed {
  readonly #client: Client;
  readonly #journal = new Journal();
  readonly #stopped = new AbortController();
  readonly #idle = setTimeout(() => this.stop(), idleMs).unref();
  #problems = new Map<string, string>();
  #outage: Outage | undefined;

  constructor(client: Client) {
    this.#client = client;
    void this.#run();
  }

  get hasStopped(): boolean {
    return this.#stopped.signal.aborted;
  }

  since(cursor: string): Update {
    this.#idle.refresh();
    const now = Date.now();
    const why = this.#client.connected ? [...this.#problems.values()][0] : 'NATS does not answer';
    this.#outage = why ? { why, since: this.#outage?.since ?? now } : undefined;
    return { ...this.#journal.since(cursor), now, outage: this.#outage };
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Begins again whenever a stream cannot be read. */
  async #run(): Promise<void> {
    while (!this.hasStopped) {
      const failed = new AbortController();
      const signal = AbortSignal.any([this.#stopped.signal, failed.signal]);
      setMaxListeners(0, signal);
      const problems = this.#problems;
      const send = (news: News): void => {
        if (signal.aborted) return;
        if (news.type === 'reportsRead') problems.delete('streams');
        this.#journal.add(news);
      };
      await feed(this.#client, { send, problems }, signal).catch((error) => {
        // The parts that are still ending write to the old map.
        this.#problems = new Map([['streams', messageOf(error)]]);
      });
      failed.abort();
      await sleep(retryMs, this.#stopped.signal).catch(() => {});
    }
  }
}
