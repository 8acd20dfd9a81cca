// Dumps, reads and loads one table of a Postgres. The rest of the database may be the user's.
import { existsSync, realpathSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { discard } from '../../host/removal.ts';
import { outputOf, runToEnd } from '../../system/command.ts';
import { BatonError } from '../../system/errors.ts';
import { libpqEnvironment } from './dsn.ts';
import { queryDsn } from './query.ts';

export interface Table {
  /** The path of pg_dump. Postgres's other programs are beside it. */
  pgDump: string;
  dump: string;
  /** Without a schema, so that the DSN's `search_path` finds it as it does for kine. */
  table: string;
}

/** A directory of the user's may have only a link to pg_dump. */
function beside(pgDump: string, name: string): string {
  const path = join(dirname(pgDump), name);
  return existsSync(path) ? path : join(dirname(realpathSync(pgDump)), name);
}

export async function dumpTable(
  { pgDump, dump, table }: Table,
  dsn: string,
  signal: AbortSignal,
): Promise<void> {
  const args = ['--format=custom', '--no-password', `--file=${dump}`, `--table=${table}`];
  await runToEnd({ program: pgDump, args, env: libpqEnvironment(dsn) }, 'BackupFailed', signal);
}

/** The table's rows as text. It throws if the dump cannot be read to its end. */
export function readTable({ pgDump, dump, table }: Table, signal: AbortSignal): AsyncIterable<Uint8Array> {
  const args = ['--data-only', `--table=${table}`, '--file=-', dump];
  return outputOf({ program: beside(pgDump, 'pg_restore'), args }, 'BackupFailed', signal);
}

/**
 * Blanks out what ties pg_restore's script to the database that was dumped: the table's schema, and the empty
 * `search_path`. pg_restore 17 and later also set `transaction_timeout`, which an older server refuses.
 */
async function untie(script: string, table: string): Promise<void> {
  const ties = `^SET transaction_timeout.*|^SELECT pg_catalog.set_config.*|(?<=^COPY ).+?\\.(?=${table} \\()`;
  const file = await open(script, 'r+');
  try {
    const { buffer, bytesRead } = await file.read({ position: 0 });
    const head = buffer.toString('latin1', 0, bytesRead).replace(/(?<=FROM stdin;).*/s, '');
    await file.write(
      head.replace(new RegExp(ties, 'gm'), (tie) => ' '.repeat(tie.length)),
      0,
      'latin1',
    );
  } finally {
    await file.close();
  }
}

/** A dump of a whole database may have the table in several schemas. The one that the DSN finds is then meant. */
async function schemaToLoad(listing: string, { dump, table }: Table, dsn: string): Promise<string> {
  const schemas = [...listing.matchAll(new RegExp(` TABLE DATA (.+) ${table} `, 'g'))].map(
    ([, name]) => name,
  );
  const ours =
    'SELECT nspname FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid WHERE c.oid = $1::regclass';
  const wanted =
    schemas.length > 1 ? (await queryDsn<{ nspname: string }>(dsn, ours, [table]))[0]?.nspname : schemas[0];
  if (wanted && schemas.includes(wanted)) return wanted;
  throw new BatonError('BadBackup', `${basename(dump)} has no table ${wanted ? `${wanted}.` : ''}${table}`);
}

/** Replaces the table's rows with the dump's, in one transaction. `before` and `after` are more statements for it. */
export async function loadTable(
  { before = '', after = '', ...source }: Table & { before?: string; after?: string },
  dsn: string,
  signal: AbortSignal,
): Promise<void> {
  const { pgDump, dump, table } = source;
  const run = (name: string, args: string[], env?: Record<string, string>): Promise<string> =>
    runToEnd({ program: beside(pgDump, name), args, env }, 'RestoreFailed', signal, 'pipe');
  const script = `${dump}.sql`;
  try {
    const schema = await schemaToLoad(await run('pg_restore', ['--list', dump]), source, dsn);
    await run('pg_restore', [
      '--data-only',
      `--schema=${schema}`,
      `--table=${table}`,
      `--file=${script}`,
      dump,
    ]);
    await untie(script, table);
    await run(
      'psql',
      [
        ...['--no-psqlrc', '--no-password', '--quiet', '--single-transaction', '--set=ON_ERROR_STOP=1'],
        // An error's context would quote a row.
        '--set=VERBOSITY=terse',
        `--command=TRUNCATE ${table}; ${before}`,
        `--file=${script}`,
        `--command=${after}`,
      ],
      libpqEnvironment(dsn),
    );
  } finally {
    discard(script);
  }
}
