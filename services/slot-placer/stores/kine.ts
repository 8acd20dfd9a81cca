import { join } from 'node:path';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { BatonError } from '../../../shared/errors.ts';
import { acceptsConnections, loopback } from '../../../shared/system/ports.ts';
import { isInside } from '../allowed.ts';
import type { Host } from '../host.ts';
import { missingMark } from '../members/mark.ts';
import type { Member, Site } from '../members/member.ts';
import { findTool } from '../programs.ts';
import { checkConnections } from './connections.ts';
import { libpqEnvironment, readDsn } from './dsn.ts';
import { dumpDatabase, localDsn, postgres } from './postgres.ts';
import { refuseSharing } from './sharing.ts';
import type { Store } from './store.ts';
import { storeServerTls } from './tls.ts';

const schemaMark = 'Database tables and indexes are up to date';

/** By default, two slots and a vault fit in Postgres's own default of 100 connections. */
const poolOf = ({ store }: ClusterSpec): number => store.maxConnections ?? 20;

function dsnOf(site: Site): string {
  const { dsnFile } = site.spec.store;
  return dsnFile ? readDsn(dsnFile) : localDsn(site);
}

const member: Member = {
  name: 'kine',
  role: 'store',
  listens: true,
  ports: ['kine'],
  async prepare(site) {
    const { ca, identity } = await storeServerTls(site);
    return {
      program: site.program('kine').path,
      args: [
        `--listen-address=${loopback}:${site.port('kine')}`,
        '--metrics-bind-address=0',
        '--log-format=json',
        `--server-cert-file=${identity}`,
        `--server-key-file=${identity}`,
        `--trusted-ca-file=${ca}`,
        `--datastore-max-open-connections=${poolOf(site.spec)}`,
      ],
      // The poll is how a kine learns of the other slot's writes. A kine too old to know the
      // setting ignores a variable, and would refuse a flag.
      env: { KINE_ENDPOINT: dsnOf(site), KINE_DATASTORE_POLL_INTERVAL: '250ms' },
    };
  },
  gate: {
    async probe({ site, logPath }) {
      const missing = missingMark(logPath, schemaMark, 'its schema check');
      if (missing) return missing;
      return (await acceptsConnections(site.port('kine'))) ? undefined : 'it accepts no connections';
    },
  },
};

function databaseOf(dsnFile: string): string {
  const { PGHOST, PGPORT = '5432', PGDATABASE } = libpqEnvironment(readDsn(dsnFile));
  return [PGHOST, PGPORT, PGDATABASE].join();
}

function check({ layout }: Host, { name, store: { dsnFile } }: ClusterSpec): void {
  if (!dsnFile) return;
  if (isInside(dsnFile, layout.path('clusters')))
    throw new BatonError('NotAllowed', `store.dsnFile: ${dsnFile} is among Baton's own files`);
  const database = databaseOf(dsnFile);
  refuseSharing(
    layout,
    name,
    'store.dsnFile',
    'database',
    (other) => other.dsnFile !== undefined && databaseOf(other.dsnFile) === database,
  );
}

/** A kine in each slot, on one Postgres: Baton's own, or the user's. */
export const kine: Store = {
  backend: (site) => `${loopback}:${site.port('kine')}`,
  members: (spec) => (spec.store.dsnFile ? [member] : [postgres, member]),
  check,
  findPrograms: (host, context) => findTool(host, 'kine', undefined, context),
  checkRoom: (serving, spec) => checkConnections(dsnOf(serving), poolOf(serving.spec) + poolOf(spec)),
  async dump(site, dir, context) {
    const program = site.spec.store.dsnFile
      ? (await findTool(site.host, 'postgres', undefined, context)).pg_dump
      : site.program('pg_dump').path;
    if (!program) throw new BatonError('BackupFailed', 'there is no pg_dump');
    const file = 'kine.pgdump';
    await dumpDatabase(program, dsnOf(site), join(dir, file), context.signal);
    return [file];
  },
};
