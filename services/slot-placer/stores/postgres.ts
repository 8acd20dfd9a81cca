import { randomBytes } from 'node:crypto';
import { chownSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { makePrivateDir, replaceFile, syncPath } from '../../../shared/system/files.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { runToEnd } from '../command.ts';
import type { Member, Site } from '../members/member.ts';
import { type Account, unprivileged } from './account.ts';

const user = 'baton';
const database = 'kine';

const passwordFile = (site: Site): string => site.pki('postgres.password');
const passwordOf = (site: Site): string => readFileSync(passwordFile(site), 'utf8');

export function localDsn(site: Site): string {
  return `postgres://${user}:${passwordOf(site)}@${loopback}:${site.port('postgres')}/${database}?sslmode=disable`;
}

/** initdb works on a draft, so that an interrupted one is never taken for a database. */
async function initialise(
  site: Site,
  data: string,
  account: Account | undefined,
  signal: AbortSignal,
): Promise<void> {
  const [draft, handed] = [`${data}.draft`, `${data}.password`];
  rmSync(draft, { recursive: true, force: true });
  replaceFile(passwordFile(site), randomBytes(24).toString('hex'));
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
    rmSync(handed, { force: true });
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
  ports: ['postgres'],
  async prepare(site, signal) {
    const home = site.host.layout.cluster(site.record.name, 'postgres');
    const data = join(home, 'data');
    const { path } = site.program('postgres');
    makePrivateDir(home);
    const account = await unprivileged(site.host, home, dirname(dirname(path)));
    if (!existsSync(data) && !site.record.createdAt) await initialise(site, data, account, signal);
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
    async probe({ site }) {
      const client = new pg.Client({
        host: loopback,
        port: site.port('postgres'),
        user,
        password: passwordOf(site),
        database: 'postgres',
        ssl: false,
        connectionTimeoutMillis: 5000,
        query_timeout: 30_000,
      });
      // A lost connection also fails the query that is under way.
      client.on('error', () => {});
      try {
        await client.connect();
        const { rowCount } = await client.query('SELECT 1 FROM pg_database WHERE datname = $1', [database]);
        if (rowCount === 0) await client.query(`CREATE DATABASE ${database}`);
        return undefined;
      } finally {
        void client.end().catch(() => {});
      }
    },
  },
};
