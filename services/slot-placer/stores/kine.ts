import { join } from 'node:path';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/errors.ts';
import type { Programs } from '../../../shared/host/record.ts';
import { acceptsConnections, loopback } from '../../../shared/system/ports.ts';
import { lastingProblem } from '../../../shared/time.ts';
import { isInside } from '../allowed.ts';
import type { Host } from '../host.ts';
import { claimOf, requireBelonging } from '../identity.ts';
import { missingMark } from '../members/mark.ts';
import type { Member, Site } from '../members/member.ts';
import { ensureMember, recorded } from '../members/start.ts';
import { stopMembers } from '../members/stop.ts';
import { findTool, toolPrograms } from '../programs.ts';
import { belongingOf } from './belonging.ts';
import { checkConnections } from './connections.ts';
import { type Contents, queryContents, readContents, writeMark } from './contents.ts';
import { parseDsn, readDsn } from './dsn.ts';
import { withStore } from './grpc.ts';
import { keepRevisionMoving } from './kine-revision.ts';
import type { Ownership } from './ownership.ts';
import { ownershipIn, requireOurs } from './ownership.ts';
import { localDsn, postgres } from './postgres.ts';
import { isPassing, queryDsn } from './query.ts';
import { restoredRevision } from './revision.ts';
import { refuseSharing } from './sharing.ts';
import type { Store } from './store.ts';
import { dumpTable, loadTable, readTable, type Table } from './table.ts';
import { storeServerTls } from './tls.ts';

const schemaMark = 'Database tables and indexes are up to date';

/** By default, two slots and a vault fit in Postgres's own default of 100 connections. */
const poolOf = ({ store }: ClusterSpec): number => store.maxConnections ?? 20;

function dsnOf(site: Site): string {
  const { dsnFile } = site.spec.store;
  return dsnFile ? readDsn(dsnFile) : localDsn(site);
}

const ownership = ({ store: { dsnFile } }: ClusterSpec): Ownership | undefined =>
  dsnFile ? ownershipIn(() => readDsn(dsnFile)) : undefined;

const urlOf = (site: Site): string => `https://${loopback}:${site.port('kine')}`;

/**
 * kine makes a database that is missing, and a server that runs already would use it at once. So the user's
 * database is looked at first. One that only kine can open is checked through kine, before the server starts.
 */
async function refuseWrongDatabase(site: Site, signal: AbortSignal): Promise<void> {
  const { spec, record, host } = site;
  if (!spec.store.dsnFile || record.restoring?.stage === 'loading') return;
  const dsn = dsnOf(site);
  let contents: Contents | undefined;
  const look = async (): Promise<undefined> => {
    contents = await queryContents(dsn).catch((error) =>
      isPassing(error) ? Promise.reject(error) : undefined,
    );
  };
  const away = await lastingProblem(look, host.config.bounds.gate, signal);
  if (away)
    throw new BatonError(
      'GateFailed',
      `the Postgres in ${spec.store.dsnFile} did not answer within bounds.gate: ${away}`,
    );
  const claim = claimOf(host.layout, record);
  if (contents) requireBelonging(belongingOf(contents, claim), spec, claim);
}

const member: Member = {
  name: 'kine',
  role: 'store',
  listens: true,
  ports: ['kine'],
  async prepare(site, signal) {
    await refuseWrongDatabase(site, signal);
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
      if (!(await acceptsConnections(site.port('kine')))) return 'it accepts no connections';
      // Not sooner: kine waits for a database that is away, and the server must not start unasked.
      await requireOurs(ownership(site.spec), site.record);
      return undefined;
    },
  },
};

function databaseOf(dsnFile: string): string {
  const { servers, settings } = parseDsn(readDsn(dsnFile));
  return JSON.stringify([servers, settings.dbname, /search_path=(\S+)/.exec(settings.options ?? '')?.[1]]);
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

async function tableIn(site: Site, dir: string, context: CallContext): Promise<Table> {
  const pgDump = site.spec.store.dsnFile
    ? (await findTool(site.host, 'postgres', undefined, context)).pg_dump
    : site.program('pg_dump').path;
  if (!pgDump) throw new BatonError('ProgramUnavailable', 'there is no pg_dump');
  return { pgDump, dump: join(dir, kine.dumpFile), table: 'kine' };
}

/** A revision is a row's id. History goes, as at a compaction, and the compaction's own row gets the new revision. */
function compactAt(revision: number): string {
  return `
    DELETE FROM kine WHERE name = 'compact_rev_key' OR deleted <> 0
      OR EXISTS (SELECT FROM kine later WHERE later.name = kine.name AND later.id > kine.id);
    INSERT INTO kine (id, name, created, deleted, create_revision, prev_revision, lease, value)
      SELECT raised, 'compact_rev_key', 1, 0, 0, raised, 0, ''
      FROM (SELECT greatest(max(id) + 1, ${revision}) AS raised FROM kine) AS next;
    SELECT setval(pg_get_serial_sequence('kine', 'id'), max(id)) FROM kine`;
}

/** An old kine made its table with 32-bit revisions. */
const widen = `
  ALTER TABLE kine ALTER id TYPE bigint, ALTER create_revision TYPE bigint, ALTER prev_revision TYPE bigint;
  ALTER SEQUENCE kine_id_seq AS bigint`;

async function load(site: Site, dir: string, signal: AbortSignal): Promise<void> {
  if (!site.spec.store.dsnFile) await ensureMember(site, postgres, signal);
  const hasTable = await queryDsn(dsnOf(site), 'SELECT FROM kine LIMIT 0').then(
    () => true,
    () => false,
  );
  if (!hasTable) {
    await ensureMember(site, member, signal);
    await stopMembers(site.cluster, site.slot);
  }
  const table = await tableIn(site, dir, { signal, note() {} });
  await loadTable({ ...table, before: widen, after: compactAt(restoredRevision()) }, dsnOf(site), signal);
}

/** A kine in each slot, on one Postgres: Baton's own, or the user's. */
export const kine: Store = {
  backend: (site) => `${loopback}:${site.port('kine')}`,
  members: (spec) => (spec.store.dsnFile ? [member] : [postgres, member]),
  check,
  findPrograms: (host, context) => findTool(host, 'kine', undefined, context),
  checkRoom: (serving, spec) => checkConnections(dsnOf(serving), poolOf(serving.spec) + poolOf(spec)),
  dumpFile: 'kine.pgdump',
  read: (site) => withStore(site, urlOf(site), readContents),
  mark: (site, mark, seen) => withStore(site, urlOf(site), (call) => writeMark(call, mark, seen)),
  survey: ({ store: { dsnFile } }) => (dsnFile ? queryContents(readDsn(dsnFile)) : undefined),
  async backupPrograms(host, { store }, context): Promise<Programs> {
    const { pg_dump } = store.dsnFile ? await toolPrograms(host, 'postgres', context) : {};
    return pg_dump ? { pg_dump } : {};
  },
  dump: async (site, dir, context) =>
    dumpTable(await tableIn(site, dir, context), dsnOf(site), context.signal),
  async *readDump(site, dir, context) {
    yield* readTable(await tableIn(site, dir, context), context.signal);
  },
  bytes: async (site) =>
    Number(
      (await queryDsn<{ bytes: string }>(dsnOf(site), "SELECT pg_table_size('kine') AS bytes"))[0]?.bytes,
    ),
  async loader(host, spec, context) {
    await kine.backupPrograms(host, spec, context);
    return load;
  },
  ownership,
  async tendOverlap(site, isWanted) {
    const serves = (): boolean => isWanted() && site.cluster.isServing(recorded(site, member));
    if (serves()) await keepRevisionMoving(site, urlOf(site), serves);
  },
};
