// A revision of kine's is the id of a row, so the history goes straight into its table, while no kine runs on it.

import type { Write } from '../history.ts';
import { dsnOf, kineMember } from '../kine.ts';
import { queryDsn } from '../query.ts';
import type { OtherStore } from './other-store.ts';
import type { Sink } from './sink.ts';
import { copyLabel } from './users-database.ts';

const columns = 'id, name, created, deleted, create_revision, prev_revision, lease, value';
const types = ['bigint', 'text', 'int', 'int', 'bigint', 'bigint', 'int', 'bytea'];

/** A row also has the value that it replaces, for the watches. */
const insert = `
  WITH batch (${columns}) AS (SELECT * FROM unnest(${types.map((type, at) => `$${at + 1}::${type}[]`)}))
  INSERT INTO kine (${columns}, old_value)
  SELECT batch.*, CASE WHEN batch.created = 0 THEN coalesce(
    recent.value, (SELECT value FROM kine WHERE id = batch.prev_revision)) END
  FROM batch LEFT JOIN batch recent ON recent.id = batch.prev_revision`;

type Row = [number, string, number, number, number, number, number, Buffer];

/** Turns writes into rows. Each row names its key's previous row, which a compaction will delete. */
export class Rows {
  readonly #latest = new Map<string, { id: number; createRevision: number }>();
  /** Writes whose revision another key has taken. etcd deletes all the keys of a lease under one revision. */
  readonly #displaced = new Map<string, Write>();
  #lastId = 0;

  of(write: Write): Row[] {
    const { revision: id, key, value, seconds } = write;
    this.#displaced.delete(key);
    if (id <= this.#lastId) {
      this.#displaced.set(key, write);
      return [];
    }
    const before = this.#latest.get(key);
    const creates = !before?.createRevision;
    if (creates && !value) return [];
    this.#lastId = id;
    const createRevision = creates ? id : before.createRevision;
    this.#latest.set(key, { id, createRevision: value ? createRevision : 0 });
    return [
      [
        id,
        key,
        Number(creates),
        Number(!value),
        createRevision,
        before?.id ?? 0,
        seconds,
        value ?? Buffer.alloc(0),
      ],
    ];
  }

  /** The displaced writes, after all others, and then kine's note of the last compaction. */
  last(compacted: number): Row[] {
    const late = [...this.#displaced.values()].flatMap((write) =>
      this.of({ ...write, revision: this.#lastId + 1 }),
    );
    return [...late, [this.#lastId + 1, 'compact_rev_key', 1, 0, 0, compacted, 0, Buffer.alloc(0)]];
  }
}

export async function kineSink(next: OtherStore, signal: AbortSignal): Promise<Sink> {
  const dsn = dsnOf(next);
  // kine makes its own database and table, and so shows that it can work with this Postgres.
  await next.start(kineMember, signal);
  await next.stop(kineMember);
  await queryDsn(dsn, `TRUNCATE kine; COMMENT ON TABLE kine IS '${copyLabel(next)}'`);

  const rows = new Rows();
  const store = async (batch: Row[]): Promise<void> => {
    const values = types.map((_, column) => batch.map((row) => row[column]));
    await queryDsn(dsn, insert, values);
  };
  return {
    take: (writes) => store(writes.flatMap((write) => rows.of(write))),
    // Without statistics, Postgres would plan kine's first queries as for an empty table.
    getReady: async () => void (await queryDsn(dsn, 'ANALYZE kine')),
    async finish({ compacted }, held) {
      await store(rows.last(compacted));
      await queryDsn(dsn, "SELECT setval(pg_get_serial_sequence('kine', 'id'), max(id)) FROM kine");
      await next.start(kineMember, held);
    },
  };
}
