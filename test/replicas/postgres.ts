import { appendFileSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { unprivileged } from '../../shared/control-plane/stores/account.ts';
import { eventually } from '../support/cluster.ts';
import { programsOf } from '../support/programs.ts';

/**
 * A Postgres of the user's on the hub, which ends with the hub. Returns its directory, and for each database
 * the file with its URL, at a path that every host has.
 */
export async function startPostgresOn(hub, address, databases) {
  const { initdb, postgres } = await programsOf('postgres');
  const dir = mkdtempSync(join(tmpdir(), 'baton-postgres-'));
  const data = join(dir, 'data');
  const { launcher } = await unprivileged(
    { config: {}, layout: { root: dir } },
    dir,
    join(postgres, '../..'),
  );
  const [program, ...asAccount] = launcher;
  const run = (command, input = '') => hub.run(program, [...asAccount, ...command], { input });

  await run([initdb, '-D', data, '-U', 'owner', '--auth=trust', '--no-sync', '--locale=C']);
  appendFileSync(join(data, 'pg_hba.conf'), 'host all owner samenet trust\n');
  const statements = databases.map((name) => `CREATE DATABASE ${name}\n`).join('');
  await run([postgres, '--single', '-D', data, 'postgres'], statements);
  const settings = ['-c', 'unix_socket_directories=', '-c', 'max_connections=200'];
  hub.daemon('postgres', program, [...asAccount, postgres, '-D', data, '-h', address, ...settings]);
  await eventually(() => expect(hub.logs()).toContain('ready to accept connections'));

  const dsnFiles = Object.fromEntries(databases.map((name) => [name, join(hub.dir, `${name}.dsn`)]));
  for (const [name, file] of Object.entries(dsnFiles))
    writeFileSync(file, `postgres://owner@${address}:5432/${name}?sslmode=disable`, { mode: 0o600 });
  return { dir, dsnFiles };
}
