import { randomBytes } from 'node:crypto';
import { chownSync, existsSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type pg from 'pg';
import { discard } from '../../../shared/host/removal.ts';
import { vaultFiles } from '../../../shared/host/vault.ts';
import { makePrivateDir, replaceFile, syncPath } from '../../../shared/system/files.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { runToEnd } from '../command.ts';
import type { Member, Site } from '../members/member.ts';
import { toolPrograms } from '../programs.ts';
import { type Account, unprivileged } from './account.ts';
import { postgresClient } from './driver.ts';
import { lostData } from './lost.ts';

const user = 'baton';
const kineDatabase = 'kine';

/** In a cluster's `pki/`. */
export const passwordFile = 'postgres.password';

/** Whether Baton's own Postgres has ever been set up for the cluster on this host. */
export const hasOwnPostgres = (site: Site): boolean => existsSync(site.pki(passwordFile));

const passwordOf = (site: Site): string => site.readPki(passwordFile);

export function localDsn(site: Site, database = kineDatabase): string {
  return `postgres://${user}:${passwordOf(site)}@${loopback}:${site.port('postgres')}/${database}?sslmode=disable`;
}

/** Runs statements in one database of Baton's own Postgres. */
export async function inDatabase<T>(
  site: Site,
  database: string,
  use: (client: pg.Client) => Promise<T>,
): Promise<T> {
  const client = await postgresClient({
    host: loopback,
    port: site.port('postgres'),
    user,
    password: passwordOf(site),
    database,
    ssl: false,
    connectionTimeoutMillis: 5000,
    query_timeout: 30_000,
  });
  try {
    await client.connect();
    return await use(client);
  } finally {
    void client.end().catch(() => {});
  }
}

export function ensureDatabase(site: Site, name: string): Promise<void> {
  return inDatabase(site, 'postgres', async (client) => {
    const { rowCount } = await client.query('SELECT 1 FROM pg_database WHERE datname = $1', [name]);
    if (rowCount === 0) await client.query(`CREATE DATABASE ${client.escapeIdentifier(name)}`);
  });
}

/** initdb works on a draft, so that an interrupted one is never taken for a database. */
async function initialise(
  site: Site,
  data: string,
  account: Account | undefined,
  signal: AbortSignal,
): Promise<void> {
  const [draft, handed] = [`${data}.draft`, `${data}.password`];
  discard(draft);
  replaceFile(site.pki(passwordFile), randomBytes(24).toString('hex'));
  replaceFile(handed, passwordOf(site));
  try {
    if (account) chownSync(handed, account.uid, account.gid);
    const args = [
      `--pgdata=${draft}`,
      `--username=${user}`,
      `--pwfile=${handed}`,
      '--auth=scram-sha-256',
      '--encoding=UTF8',
      '--locale=C',
    ];
    await runToEnd(
      { program: site.program('initdb').path, args, launcher: account?.launcher },
      'MemberExited',
      signal,
    );
  } finally {
    discard(handed);
  }
  renameSync(draft, data);
  syncPath(dirname(data));
}

/** Baton's own Postgres. It listens on loopback alone, and asks everyone for the password. */
export const postgres: Member = {
  name: 'postgres',
  role: 'store',
  shared: true,
  listens: true,
  data: 'postgres',
  ports: ['postgres'],
  findPrograms: (host, _, context) => toolPrograms(host, 'postgres', context),
  async prepare(site, signal) {
    const home = site.host.layout.cluster(site.record.name, 'postgres');
    const data = join(home, 'data');
    const { path } = site.program('postgres');
    makePrivateDir(home);
    const account = await unprivileged(site.host, home, dirname(dirname(path)));
    // An empty database must never stand in for one that has been lost.
    const heldData = site.spec.store.dsnFile ? existsSync(site.pki(vaultFiles.keys)) : site.record.createdAt;
    if (!existsSync(join(data, 'PG_VERSION'))) {
      if (heldData && site.record.restoring?.stage !== 'loading') throw lostData(site, data);
      await initialise(site, data, account, signal);
    }
    return {
      program: path,
      args: [
        '-D',
        data,
        '-h',
        loopback,
        '-p',
        String(site.port('postgres')),
        '-c',
        'unix_socket_directories=',
      ],
      launcher: account?.launcher,
      // At SIGTERM, Postgres waits for its clients to leave.
      stopSignal: 'SIGINT',
    };
  },
  gate: {
    probe: ({ site }) => ensureDatabase(site, kineDatabase).then(() => undefined),
  },
};
