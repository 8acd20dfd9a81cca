import type { KV, KvEntry } from 'nats';
import { BatonError } from '../system/errors.ts';
import type { Bus } from './connection.ts';

const silenceMs = 10_000;
/** A bucket that is written without a pause must not hold up its readers. */
const mostReads = 5;

/** A bucket as it was after the write of that revision. Keys that were deleted are among the entries. */
export interface Snapshot<Kept> {
  entries: ReadonlyMap<string, Kept>;
  revision: number;
}

const nothing = { entries: new Map<string, never>(), revision: 0 };

/**
 * Reads a whole bucket as one stream, and remembers what `keep` makes of each entry. A later read fetches
 * only what has been written since. In a NATS cluster it can be a moment behind, so `get` a key before acting on it.
 */
export class Mirror<Kept> {
  readonly #bus: Bus;
  readonly #kv: KV;
  readonly #keep: (entry: KvEntry) => Kept;
  #known: { snapshot: Snapshot<Kept>; session: AbortSignal; created: string } | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<Snapshot<Kept>> | undefined;

  constructor(bus: Bus, kv: KV, keep: (entry: KvEntry) => Kept) {
    this.#bus = bus;
    this.#kv = kv;
    this.#keep = keep;
  }

  /** A read that is under way may miss the caller's own write, so all who call meanwhile share the next one. */
  read(): Promise<Snapshot<Kept>> {
    this.#next ??= this.#running.then(() => {
      this.#next = undefined;
      const refreshed = this.#refresh();
      this.#running = refreshed.catch(() => {});
      return refreshed;
    });
    return this.#next;
  }

  /** While keys are being written, NATS can call an entry the last too early. So each read is checked against the bucket's state. */
  async #refresh(): Promise<Snapshot<Kept>> {
    for (let reads = 1; ; reads++) {
      const { created, state } = (await this.#kv.status()).streamInfo;
      const { session } = this.#bus;
      const known = this.#known;
      // A bucket only grows, since a delete is a write too. But NATS may have lost data, and given the same revisions again.
      const isContinued =
        known?.session === session &&
        known.created === created &&
        known.snapshot.revision <= state.last_seq &&
        known.snapshot.entries.size <= state.messages;
      if (!isContinued) this.#known = undefined;
      const before = this.#known?.snapshot ?? nothing;
      if (state.messages === 0 || before.revision === state.last_seq) return before;
      const snapshot = await this.#readOn(before);
      this.#known = { snapshot, session, created };
      if (reads === mostReads) return snapshot;
    }
  }

  async #readOn(before: Snapshot<Kept>): Promise<Snapshot<Kept>> {
    const entries = new Map(before.entries);
    // Only an entry can say that it is the last. Beginning with the last known one makes sure that one comes.
    const feed = await this.#kv.watch({ resumeFromRevision: Math.max(1, before.revision) });
    const silence = setTimeout(() => feed.stop(), silenceMs);
    try {
      for await (const entry of feed) {
        entries.set(entry.key, this.#keep(entry));
        if (entry.delta === 0) return { entries, revision: entry.revision };
        silence.refresh();
      }
    } finally {
      clearTimeout(silence);
      feed.stop();
    }
    this.#known = undefined;
    throw new BatonError('JetStreamFailed', "NATS's JetStream stopped answering while a bucket was read");
  }
}
