import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import { unprivileged } from '../../shared/control-plane/stores/account.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { becomes } from '../../shared/system/time.ts';

/** A Postgres that is not Baton's. */
export async function startPostgres(programs, password) {
  const dir = mkdtempSync(join(tmpdir(), 'baton-postgres-'));
  const account = await unprivileged(
    { config: {}, layout: { root: dir } },
    dir,
    join(programs.postgres, '../..'),
  );
  const run = (...command) => execa({ cwd: '/' })`${[...(account?.launcher ?? []), ...command]}`;
  writeFileSync(join(dir, 'password'), password);
  if (account) chownSync(join(dir, 'password'), account.uid, account.gid);
  await run(
    programs.initdb,
    '-D',
    join(dir, 'data'),
    '-U',
    'owner',
    '--pwfile',
    join(dir, 'password'),
    '--auth=scram-sha-256',
    '--no-sync',
    '--locale=C',
  );
  const port = await findFreePort();
  const server = run(
    programs.postgres,
    '-D',
    join(dir, 'data'),
    '-h',
    '127.0.0.1',
    '-p',
    String(port),
    '-c',
    'unix_socket_directories=',
  );
  const exited = server.catch(() => {});

  const dsn = (database) =>
    `postgres://owner:${encodeURIComponent(password)}@127.0.0.1:${port}/${database}?sslmode=disable`;
  async function query(database, sql) {
    const client = new pg.Client(dsn(database));
    await client.connect();
    return client.query(sql).finally(() => client.end());
  }
  if (
    !(await becomes(
      () =>
        query('postgres', 'SELECT 1').then(
          () => true,
          () => false,
        ),
      60_000,
    ))
  )
    throw new Error('Postgres did not start');

  return {
    dsn,
    query,
    async stop() {
      server.kill('SIGINT');
      await exited;
      rmSync(dir, { recursive: true });
    },
  };
}
