// A bucket in memory, behind as much of the NATS library as `Bucket` uses. It notes what is read.
import { PassThrough } from 'node:stream';

export class MemoryBucket {
  created = 'first';
  /** The keys that have been asked for one by one, and those that a watch has delivered. */
  asked = [];
  delivered = [];
  #revision = 0;
  #entries = new Map();
  #feeds = new Set();

  /** Without a text, the key is deleted. */
  write(key, text = undefined) {
    const entry = {
      key,
      revision: ++this.#revision,
      operation: text ? 'PUT' : 'DEL',
      string: () => text ?? '',
    };
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    for (const feed of this.#feeds) this.#deliver(feed, entry, 0);
    return entry.revision;
  }

  lose() {
    this.#entries.clear();
    this.#revision = 0;
  }

  purge(key) {
    this.#entries.delete(key);
  }

  async put(key, text) {
    return this.write(key, text);
  }

  async delete(key) {
    this.write(key);
  }

  async get(key) {
    this.asked.push(key);
    return this.#entries.get(key);
  }

  async status() {
    const state = { last_seq: this.#revision, messages: this.#entries.size };
    return { streamInfo: { created: this.created, state } };
  }

  async watch({ resumeFromRevision }) {
    const feed = new PassThrough({ objectMode: true });
    feed.stop = () => this.#feeds.delete(feed) && feed.end();
    this.#feeds.add(feed);
    const due = [...this.#entries.values()].filter(({ revision }) => revision >= resumeFromRevision);
    for (const [at, entry] of due.entries()) this.#deliver(feed, entry, due.length - at - 1);
    return feed;
  }

  #deliver(feed, entry, delta) {
    this.delivered.push(entry.key);
    feed.write({ ...entry, delta });
  }
}

/** A bus whose buckets are in `buckets`, by name. */
export function busWithBuckets() {
  const buckets = {};
  const streams = { info: async () => ({}), names: () => ({ next: async () => ['BATON_REPORTS'] }) };
  return {
    buckets,
    session: new AbortController().signal,
    manager: async () => ({ getAccountInfo: async () => ({}), streams }),
    jetStream: () => ({ views: { kv: async (name) => (buckets[name] ??= new MemoryBucket()) } }),
  };
}
