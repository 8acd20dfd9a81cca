import { readFileSync } from 'node:fs';
import type pg from 'pg';
import { postgresClient, sqlStateOf } from './driver.ts';
import { libpqEnvironment } from './dsn.ts';

/** The ways to connect that libpq would try for these settings, in its order. */
function attempts(env: Record<string, string>): pg.ClientConfig[] {
  const { PGSSLMODE: mode = 'prefer' } = env;
  const file = (path: string | undefined): string | undefined =>
    path && path !== 'system' ? readFileSync(path, 'utf8') : undefined;
  const tls: pg.ClientConfig['ssl'] = {
    ca: file(env.PGSSLROOTCERT),
    cert: file(env.PGSSLCERT),
    key: file(env.PGSSLKEY),
    rejectUnauthorized: mode.startsWith('verify') || (mode === 'require' && Boolean(env.PGSSLROOTCERT)),
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
  const ways = mode === 'disable' ? [false] : mode === 'prefer' || mode === 'allow' ? [tls, false] : [tls];
  return ways.map((ssl) => ({
    host: env.PGHOST,
    port: Number(env.PGPORT ?? 5432),
    user: env.PGUSER,
    password: env.PGPASSWORD,
    database: env.PGDATABASE,
    ssl,
    connectionTimeoutMillis: 10_000,
    query_timeout: 10_000,
  }));
}

/** One query on a connection of its own. */
export async function queryDsn<Row extends object>(
  dsn: string,
  sql: string,
  values: unknown[] = [],
): Promise<Row[]> {
  const failures: unknown[] = [];
  for (const config of attempts(libpqEnvironment(dsn))) {
    const client = await postgresClient(config);
    try {
      await client.connect();
      return (await client.query<Row>(sql, values)).rows;
    } catch (error) {
      failures.push(error);
    } finally {
      await client.end().catch(() => {});
    }
  }
  throw failures.find(sqlStateOf) ?? failures.at(-1);
}
