import { type KV, StorageType } from 'nats';
import type * as z from 'zod';
import { decodeStored, encodeStored, type Migration } from '../system/stored.ts';
import type { Bus } from './connection.ts';
import { isConflict } from './streams.ts';

export interface Entry<T> {
  value: T | undefined;
  /** What the next write must expect; 0 for a key that was never written. */
  revision: number;
}

/** A JetStream key-value bucket of one type, written only by compare-and-set. */
export class Bucket<T extends object> {
  readonly #kv: KV;
  readonly #name: string;
  readonly #schema: z.ZodType<T>;
  readonly #migrations: Migration[];
  #writable?: () => Promise<void>;

  private constructor(kv: KV, name: string, schema: z.ZodType<T>, migrations: Migration[]) {
    this.#kv = kv;
    this.#name = name;
    this.#schema = schema;
    this.#migrations = migrations;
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
    return new Bucket(await bus.jetStream().views.kv(name, options), name, schema, migrations);
  }

  /** Makes every write wait for `writable` first. */
  gatedBy(writable: () => Promise<void>): this {
    this.#writable = writable;
    return this;
  }

  async get(key: string): Promise<Entry<T>> {
    const entry = await this.#kv.get(key);
    const where = `key ${key} of bucket ${this.#name}`;
    const value =
      entry?.operation === 'PUT'
        ? decodeStored(entry.string(), where, this.#schema.parse, this.#migrations)
        : undefined;
    return { value, revision: entry?.revision ?? 0 };
  }

  /** Returns the new revision, or undefined if the key was no longer at `revision`. */
  async swap(key: string, revision: number, value: T): Promise<number | undefined> {
    await this.#writable?.();
    try {
      return await this.#kv.put(key, encodeStored(value, this.#migrations), { previousSeq: revision });
    } catch (error) {
      if (isConflict(error)) return undefined;
      throw error;
    }
  }

  /** Writes what `change` makes of the present value; undefined leaves it as it is. */
  async change(key: string, change: (value: T | undefined) => T | undefined): Promise<T | undefined> {
    for (;;) {
      const { value, revision } = await this.get(key);
      const next = change(value);
      if (next === undefined) return value;
      if (await this.swap(key, revision, next)) return next;
    }
  }

  async delete(key: string): Promise<void> {
    await this.#kv.delete(key);
  }

  async keys(): Promise<string[]> {
    const keys: string[] = [];
    // Awaiting anything else inside this loop loses keys.
    for await (const key of await this.#kv.keys()) keys.push(key);
    return keys;
  }

  /** Calls `seen` for each key now, and at each later write. */
  async watch(signal: AbortSignal, seen: (key: string) => void): Promise<void> {
    const entries = await this.#kv.watch({ headers_only: true });
    if (signal.aborted) entries.stop();
    signal.addEventListener('abort', () => entries.stop());
    for await (const entry of entries) seen(entry.key);
  }
}
