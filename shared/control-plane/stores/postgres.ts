import { randomBytes } from 'node:crypto';
import { chownSync, existsSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type pg from 'pg';
import { storeDirOf } from '../../host/record/store-dirs.ts';
import { discard } from '../../host/removal.ts';
import { vaultFiles } from '../../host/vault.ts';
import { runToEnd } from '../../system/command.ts';
import { makePrivateDir, replaceFile, syncPath } from '../../system/files.ts';
import { loopback } from '../../system/ports.ts';
import { alignLimits } from '../members/limits.ts';
import type { Member } from '../members/member.ts';
import { toolPrograms } from '../members/programs.ts';
import type { Slot } from '../members/slot.ts';
import { type Account, unprivileged } from './account.ts';
import { postgresClient } from './driver.ts';
import { lostData, lostVault } from './lost.ts';

const user = 'baton';
const kineDatabase = 'kine';

/** In a cluster's `pki/`. */
export const passwordFile = 'postgres.password';

/** Whether Baton's own Postgres has ever been set up for the cluster on this host. */
export const hasOwnPostgres = (slot: Slot): boolean => existsSync(slot.pki(passwordFile));

const passwordOf = (slot: Slot): string => slot.readPki(passwordFile);

export function localDsn(slot: Slot, database = kineDatabase): string {
  return `postgres://${user}:${passwordOf(slot)}@${loopback}:${slot.port('postgres')}/${database}?sslmode=disable`;
}

/** Runs statements in one database of Baton's own Postgres. */
export async function inDatabase<T>(
  slot: Slot,
  database: string,
  use: (client: pg.Client) => Promise<T>,
): Promise<T> {
  const client = await postgresClient({
    host: loopback,
    port: slot.port('postgres'),
    user,
    password: passwordOf(slot),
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

export function databaseExists(slot: Slot, name: string): Promise<boolean> {
  return inDatabase(slot, 'postgres', async (client) => {
    const { rowCount } = await client.query('SELECT 1 FROM pg_database WHERE datname = $1', [name]);
    return rowCount === 1;
  });
}

export async function ensureDatabase(slot: Slot, name: string): Promise<void> {
  if (await databaseExists(slot, name)) return;
  await inDatabase(slot, 'postgres', (client) =>
    client.query(`CREATE DATABASE ${client.escapeIdentifier(name)}`),
  );
}

const dataOf = ({ host, record }: Slot): string =>
  host.layout.cluster(record.name, storeDirOf(record, 'postgres'));

async function accountFor(slot: Slot): Promise<Account | undefined> {
  const home = dirname(dataOf(slot));
  makePrivateDir(home);
  return unprivileged(slot.host, home, dirname(dirname(slot.program('postgres').path)));
}

/** initdb works on a draft, so that an interrupted one is never taken for a database. */
export async function initialisePostgres(slot: Slot, signal: AbortSignal): Promise<void> {
  const [data, account] = [dataOf(slot), await accountFor(slot)];
  const [draft, handed] = [`${data}.draft`, `${data}.password`];
  discard(draft);
  // During a change of store, the Postgres that serves has this password too.
  if (!hasOwnPostgres(slot)) replaceFile(slot.pki(passwordFile), randomBytes(24).toString('hex'));
  replaceFile(handed, passwordOf(slot));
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
      { program: slot.program('initdb').path, args, launcher: account?.launcher },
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
  findPrograms: (host, { store }, context) =>
    toolPrograms(host, 'postgres', context, { version: store.version }),
  async prepare(slot, signal) {
    const data = dataOf(slot);
    const { path } = slot.program('postgres');
    const account = await accountFor(slot);
    // An empty database must never stand in for one that has been lost.
    const { dsnFile } = slot.spec.store;
    const hadData = dsnFile ? existsSync(slot.pki(vaultFiles.keys)) : slot.record.createdAt;
    if (!existsSync(join(data, 'PG_VERSION'))) {
      if (hadData && slot.record.restoring?.stage !== 'loading')
        throw (dsnFile ? lostVault : lostData)(slot, data);
      await initialisePostgres(slot, signal);
    }
    return {
      program: path,
      args: [
        '-D',
        data,
        '-h',
        loopback,
        '-p',
        String(slot.port('postgres')),
        '-c',
        'unix_socket_directories=',
      ],
      launcher: account?.launcher,
      // At SIGTERM, Postgres waits for its clients to leave.
      stopSignal: 'SIGINT',
    };
  },
  gate: {
    probe: ({ slot }) => ensureDatabase(slot, kineDatabase).then(() => undefined),
  },
  upkeep: (slot) => alignLimits(slot, postgres.name),
};
