import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { becomes } from '../../system/time.ts';
import { Api, type Endpoint, using } from '../api.ts';
import { type Counts, Tally } from './tally.ts';
import { http1, http2, type Transport } from './transports.ts';
import { Watcher } from './watcher.ts';
import { type Habits, Writer } from './writer.ts';

/** How many clients of each kind. */
export interface Mix {
  /** Streams on one HTTP/2 connection, with no pause. */
  streams: number;
  /** HTTP/1.1 keep-alive, with no pause. These show faults that a pause hides. */
  eager: number;
  /** HTTP/1.1 keep-alive, with 20 ms pauses. */
  paced: number;
  /** A new connection for each request. */
  fresh: number;
  /** HTTP/1.1, with a body that takes seconds. */
  uploading: number;
  /** HTTP/1.1 keep-alive, with pauses of 1 to 4 s. A pass-through front cannot protect these fully. */
  dozing: number;
}

export const standardMix: Mix = { streams: 8, eager: 2, paced: 2, fresh: 1, uploading: 1, dozing: 0 };

const catchUpMs = 10_000;

/** Clients that write and watch through a cluster's front, never retry, and count what happens to them. */
export class Load {
  readonly tally = new Tally();
  readonly #transports: Transport[] = [];
  readonly #writers: Writer[];
  readonly #watchers: Watcher[];
  readonly #stopWriting = new AbortController();
  readonly #stopWatching = new AbortController();
  #writing: Promise<unknown> = Promise.resolve();

  private constructor(endpoint: Endpoint, collection: string, mix: Mix) {
    const own = (transport: Transport): Transport => {
      this.#transports.push(transport);
      return transport;
    };
    const shared = own(http2(endpoint, () => this.tally.counts.crossedGoaway++));
    const keptAlive = (): Transport => own(http1(endpoint, { keepAlive: true }));
    const single = (): Transport => own(http1(endpoint, { keepAlive: false }));
    const busy = (ms: number): Habits => ({ busy: true, pauseMs: () => ms });
    const kinds: Record<keyof Mix, [() => Transport, Habits]> = {
      streams: [() => shared, busy(0)],
      eager: [keptAlive, busy(0)],
      paced: [keptAlive, busy(20)],
      fresh: [single, busy(0)],
      uploading: [keptAlive, { busy: false, uploadMs: 3000 }],
      dozing: [keptAlive, { busy: false, pauseMs: () => 1000 + Math.random() * 3000 }],
    };
    setMaxListeners(0, this.#stopWriting.signal);
    this.#writers = Object.entries(kinds).flatMap(([kind, [transport, habits]]) =>
      Array.from(
        { length: mix[kind as keyof Mix] },
        (_, index) => new Writer(`${kind}-${index}`, collection, transport(), habits, this.tally),
      ),
    );
    // An HTTP/1.1 watch has a connection of its own, as in @kubernetes/client-node. The connection of
    // a watch that a stopping server has ended is closed, and no pass-through front can prevent that.
    this.#watchers = [shared, single()].map((transport) => new Watcher(collection, transport, this.tally));
  }

  /** It works in a new namespace of its own. */
  static async start(endpoint: Endpoint, mix: Mix): Promise<Load> {
    const name = `baton-load-${randomBytes(4).toString('hex')}`;
    await using(new Api(endpoint), (api) =>
      api.json('/api/v1/namespaces', { method: 'POST', body: { metadata: { name } } }),
    );
    const load = new Load(endpoint, `/api/v1/namespaces/${name}/configmaps`, mix);
    await Promise.all(load.#writers.map((writer) => writer.create()));
    await Promise.all(load.#watchers.map((watcher) => watcher.list()));
    for (const watcher of load.#watchers) void watcher.run(load.#stopWatching.signal);
    load.#writing = Promise.all(load.#writers.map((writer) => writer.run(load.#stopWriting.signal)));
    return load;
  }

  /** Stops, reads back every write, lets the watches catch up, and returns the counts not yet taken. */
  async finish(): Promise<Counts> {
    this.#stopWriting.abort();
    await this.#writing;
    const undelivered = (): number =>
      this.#watchers
        .flatMap(({ seen }) =>
          this.#writers.map(({ name, count }) => Math.abs(count - (seen.get(name) ?? 0))),
        )
        .reduce((a, b) => a + b, 0);
    await becomes(() => undelivered() === 0, catchUpMs);
    this.tally.counts.missedEvents += undelivered();
    this.abandon();
    return this.tally.take();
  }

  abandon(): void {
    this.#stopWriting.abort();
    this.#stopWatching.abort();
    for (const transport of this.#transports) transport.close();
  }
}
