import { type KV, type KvEntry, StorageType } from 'nats';
import type * as z from 'zod';
import { decodeStored, encodeStored, type Migration } from '../system/stored.ts';
import type { Bus } from './connection.ts';
import { Mirror, type Snapshot } from './mirror.ts';
import { isConflict } from './streams.ts';

export interface Entry<T> {
  value: T | undefined;
  /** What the next write must expect; 0 for a key that was never written. */
  revision: number;
}

/** The last write of a key, as it comes when many are read. It is parsed only if its value is asked for. */
export class Written<T> {
  readonly key: string;
  readonly #text: string | undefined;
  readonly #decode: (key: string, text: string) => T;
  #value: T | undefined;

  constructor(entry: KvEntry, decode: (key: string, text: string) => T) {
    this.key = entry.key;
    // Only a key with no value is empty. Asking for the operation would parse the headers.
    this.#text = entry.string() || undefined;
    this.#decode = decode;
  }

  get isDeleted(): boolean {
    return this.#text === undefined;
  }

  /** It throws if the value is damaged. */
  get value(): T | undefined {
    if (this.#text !== undefined) this.#value ??= this.#decode(this.key, this.#text);
    return this.#value;
  }

  /** False only if the value has no field of that name, at any depth. It takes no parsing. */
  mayHave(field: string): boolean {
    return this.#text?.includes(`"${field}"`) ?? false;
  }
}

/** A JetStream key-value bucket of one type, written only by compare-and-set. */
export class Bucket<T extends object> {
  readonly #bus: Bus;
  readonly #kv: KV;
  readonly #migrations: Migration[];
  readonly #decode: (key: string, text: string) => T;
  readonly #all: Mirror<Written<T>>;
  #writable?: (value: T) => Promise<void>;

  private constructor(bus: Bus, kv: KV, name: string, schema: z.ZodType<T>, migrations: Migration[]) {
    this.#bus = bus;
    this.#kv = kv;
    this.#migrations = migrations;
    this.#decode = (key, text) =>
      decodeStored(text, `key ${key} of bucket ${name}`, schema.parse, migrations);
    this.#all = this.mirror((written) => written);
  }

  static async open<T extends object>(
    bus: Bus,
    name: string,
    schema: z.ZodType<T>,
    replicas: number,
    migrations: Migration[] = [],
  ): Promise<Bucket<T>> {
    // A direct get may be answered by a replica that is behind.
    const options = { history: 1, storage: StorageType.File, allow_direct: false, replicas };
    return new Bucket(bus, await bus.jetStream().views.kv(name, options), name, schema, migrations);
  }

  /** Makes every write of a value wait for `writable` first. */
  gatedBy(writable: (value: T) => Promise<void>): this {
    this.#writable = writable;
    return this;
  }

  async get(key: string): Promise<Entry<T>> {
    const entry = await this.#kv.get(key);
    const text = entry?.string();
    return { value: text ? this.#decode(key, text) : undefined, revision: entry?.revision ?? 0 };
  }

  /** Returns the new revision, or undefined if the key was no longer at `revision`. */
  async swap(key: string, revision: number, value: T): Promise<number | undefined> {
    await this.#writable?.(value);
    return this.#put(key, revision, encodeStored(value, this.#migrations));
  }

  /** Gives the key a new revision and leaves its value, so that every `swap` which rests on an earlier read fails. */
  async touch(key: string): Promise<void> {
    const entry = await this.#kv.get(key);
    // If this fails, another write has given it a new revision.
    await this.#put(key, entry?.revision ?? 0, entry?.string() ?? '');
  }

  async #put(key: string, revision: number, text: string): Promise<number | undefined> {
    try {
      return await this.#kv.put(key, text, { previousSeq: revision });
    } catch (error) {
      if (isConflict(error)) return undefined;
      throw error;
    }
  }

  /** Writes what `change` makes of the present value; undefined leaves it as it is. */
  async change(
    key: string,
    change: (value: T | undefined) => T | undefined | Promise<T | undefined>,
  ): Promise<T | undefined> {
    for (;;) {
      const { value, revision } = await this.get(key);
      const next = await change(value);
      if (next === undefined) return value;
      if (await this.swap(key, revision, next)) return next;
    }
  }

  async delete(key: string): Promise<void> {
    await this.#kv.delete(key);
  }

  /** For a bucket whose values are too large to remember: a mirror of what `keep` makes of each. */
  mirror<Kept>(keep: (written: Written<T>) => Kept): Mirror<Kept> {
    return new Mirror(this.#bus, this.#kv, (entry) => keep(new Written(entry, this.#decode)));
  }

  /** It takes one request unless something has been written since the last call. */
  all(): Promise<Snapshot<Written<T>>> {
    return this.#all.read();
  }

  async keys(): Promise<string[]> {
    const { entries } = await this.all();
    return [...entries.values()].filter(({ isDeleted }) => !isDeleted).map(({ key }) => key);
  }

  /** Calls `seen` for each key that has been written since the revision `after`, and at each later write. */
  async watch(signal: AbortSignal, seen: (written: Written<T>) => void, after = 0): Promise<void> {
    const entries = await this.#kv.watch({ resumeFromRevision: after + 1 });
    if (signal.aborted) entries.stop();
    signal.addEventListener('abort', () => entries.stop());
    for await (const entry of entries) seen(new Written(entry, this.#decode));
  }
}
