import { readFileSync } from 'node:fs';
import type pg from 'pg';
import { messageOf } from '../../system/errors.ts';
import { readIfPresent } from '../../system/files.ts';
import { postgresClient, sqlStateOf } from './driver.ts';
import { type Dsn, parseDsn } from './dsn.ts';

/** A line of the file is `host:port:database:user:password`, where `*` fits anything. */
function passwordIn(passfile: string | undefined, wanted: (string | undefined)[]): string | undefined {
  return ((passfile && readIfPresent(passfile)) || '')
    .split(/\r?\n/)
    .map((line) => line.match(/(?:\\.|[^:\\])+/g)?.map((field) => field.replace(/\\(.)/g, '$1')) ?? [])
    .find((fields) => wanted.every((value, at) => fields[at] === '*' || fields[at] === value))?.[4];
}

/** The ways to connect to one server that libpq would try, in its order. */
function attempts({ host, port }: Dsn['servers'][number], settings: Dsn['settings']): pg.ClientConfig[] {
  const { sslrootcert, sslcert, sslkey, sslpassword, user, dbname, options } = settings;
  const password =
    settings.password ??
    passwordIn(settings.passfile, [host.startsWith('/') ? 'localhost' : host, port, dbname, user]);
  const mode = sslrootcert === 'system' ? 'verify-full' : (settings.sslmode ?? 'prefer');
  const file = (path: string | undefined): string | undefined =>
    path && path !== 'system' ? readFileSync(path, 'utf8') : undefined;
  const tls = (): pg.ClientConfig['ssl'] => ({
    ca: file(sslrootcert),
    cert: file(sslcert),
    key: file(sslkey),
    passphrase: sslpassword,
    rejectUnauthorized: mode.startsWith('verify') || (mode === 'require' && Boolean(sslrootcert)),
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  });
  const ways =
    mode === 'disable' || host.startsWith('/')
      ? [false]
      : mode === 'prefer' || mode === 'allow'
        ? [tls(), false]
        : [tls()];
  return ways.map((ssl) => ({
    ...{ host, port: Number(port), user, password, database: dbname, options, ssl },
    connectionTimeoutMillis: 10_000,
    query_timeout: 10_000,
  }));
}

/** What each `target_session_attrs` asks of a server. */
const suitability = new Map([
  ['read-write', "current_setting('transaction_read_only') = 'off'"],
  ['read-only', "current_setting('transaction_read_only') = 'on'"],
  ['primary', 'NOT pg_is_in_recovery()'],
  ['standby', 'pg_is_in_recovery()'],
]);

/** One query on a connection of its own, to the server that kine would choose. */
export async function queryDsn<Row extends object>(
  dsn: string,
  sql: string,
  values: unknown[] = [],
): Promise<Row[]> {
  const { servers, settings } = parseDsn(dsn);
  const condition = suitability.get(settings.target_session_attrs ?? 'any');
  const failures: unknown[] = [];
  for (const config of servers.flatMap((server) => attempts(server, settings))) {
    const client = await postgresClient(config);
    try {
      const suits = await client.connect().then(
        async () => !condition || Boolean((await client.query(`SELECT WHERE ${condition}`)).rowCount),
        (error) => void failures.push(error),
      );
      if (suits) return (await client.query<Row>(sql, values)).rows;
    } finally {
      await client.end().catch(() => {});
    }
  }
  throw (
    failures.find(sqlStateOf) ??
    failures.at(-1) ??
    new Error(`no server is ${settings.target_session_attrs}, as target_session_attrs asks`)
  );
}

/** Postgres has said that the database, or the table, does not exist. */
export const isAbsence = (error: unknown): boolean => ['3D000', '42P01'].includes(sqlStateOf(error) ?? '');

/** Postgres is away, full, shutting down or changing its primary. Any other error is that of a DSN which only kine can use. */
export function isPassing(error: unknown): boolean {
  const state = sqlStateOf(error);
  if (state) return /^(08|53|57)/.test(state);
  return /ECONN|ETIMEDOUT|UNREACH|EAI_AGAIN|timeout|terminated|no server is/i.test(
    `${(error as NodeJS.ErrnoException).code} ${messageOf(error)}`,
  );
}
