import { join } from 'node:path';
import type { ClusterSpec } from '../../contract/cluster.ts';
import type { CallContext } from '../../contract/verbs.ts';
import type { Programs } from '../../host/record.ts';
import { BatonError } from '../../system/errors.ts';
import { acceptsConnections, loopback } from '../../system/ports.ts';
import { lastingProblem } from '../../system/time.ts';
import { isInside } from '../allowed.ts';
import type { Host } from '../host.ts';
import { missingMark } from '../members/mark.ts';
import type { Member } from '../members/member.ts';
import { findTool, toolPrograms } from '../members/programs.ts';
import type { Slot } from '../members/slot.ts';
import { ensureMember, recorded } from '../members/start.ts';
import { stopMembers } from '../members/stop.ts';
import { belongingOf } from './belonging.ts';
import { checkConnections } from './connections.ts';
import { type Contents, queryContents, readContents, readKey, writeKey, writeMark } from './contents.ts';
import { parseDsn, readDsn } from './dsn.ts';
import { withStore } from './grpc.ts';
import { claimOf, requireBelonging } from './identity.ts';
import { auditCaches } from './kine-caches.ts';
import { keepRevisionMoving } from './kine-revision.ts';
import { type Ownership, ownershipIn, requireOurs } from './ownership.ts';
import { localDsn, postgres } from './postgres.ts';
import { isPassing, queryDsn } from './query.ts';
import { restoredRevision } from './revision.ts';
import { refuseSharing } from './sharing.ts';
import type { Store } from './store.ts';
import { dumpTable, loadTable, readTable, type Table } from './table.ts';
import { storeServerTls } from './tls.ts';

const schemaMark = 'Database tables and indexes are up to date';

/** By default, two slots and a vault fit in Postgres's own default of 100 connections. */
export const poolOf = ({ store }: ClusterSpec): number => store.maxConnections ?? 20;

export function dsnOf(slot: Slot): string {
  const { dsnFile } = slot.spec.store;
  return dsnFile ? readDsn(dsnFile) : localDsn(slot);
}

const ownership = ({ store: { dsnFile } }: ClusterSpec): Ownership | undefined =>
  dsnFile ? ownershipIn(() => readDsn(dsnFile)) : undefined;

const urlOf = (slot: Slot): string => `https://${loopback}:${slot.port('kine')}`;

/**
 * kine makes a database that is missing, and a server that runs already would use it at once. So the user's
 * database is looked at first. A database that only kine can open is checked through kine, before the server starts.
 */
async function refuseWrongDatabase(slot: Slot, signal: AbortSignal): Promise<void> {
  const { spec, record, host } = slot;
  if (!spec.store.dsnFile || record.restoring?.stage === 'loading') return;
  const dsn = dsnOf(slot);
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

export const kineMember: Member = {
  name: 'kine',
  role: 'store',
  listens: true,
  ports: ['kine'],
  async prepare(slot, signal) {
    await refuseWrongDatabase(slot, signal);
    const { ca, identity } = await storeServerTls(slot);
    return {
      program: slot.program('kine').path,
      args: [
        `--listen-address=${loopback}:${slot.port('kine')}`,
        '--metrics-bind-address=0',
        '--log-format=json',
        `--server-cert-file=${identity}`,
        `--server-key-file=${identity}`,
        `--trusted-ca-file=${ca}`,
        `--datastore-max-open-connections=${poolOf(slot.spec)}`,
      ],
      // The poll is how a kine learns of the other slot's writes. A kine too old to know the
      // setting ignores a variable, and would refuse a flag.
      env: { KINE_ENDPOINT: dsnOf(slot), KINE_DATASTORE_POLL_INTERVAL: '250ms' },
    };
  },
  gate: {
    async probe({ slot, logPath }) {
      const missing = missingMark(logPath, schemaMark, 'its schema check');
      if (missing) return missing;
      if (!(await acceptsConnections(slot.port('kine')))) return 'it accepts no connections';
      // Not sooner: kine waits for a database that is away, and the server must not start unasked.
      await requireOurs(ownership(slot.spec), slot.record);
      return undefined;
    },
  },
};

/** Which database a file names, without its password. */
export function databaseOf(dsnFile: string): string {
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

async function tableIn(slot: Slot, dir: string, context: CallContext): Promise<Table> {
  const pgDump = slot.spec.store.dsnFile
    ? (await findTool(slot.host, 'postgres', undefined, context)).pg_dump
    : slot.program('pg_dump').path;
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

async function load(slot: Slot, dir: string, signal: AbortSignal): Promise<void> {
  if (!slot.spec.store.dsnFile) await ensureMember(slot, postgres, signal);
  const hasTable = await queryDsn(dsnOf(slot), 'SELECT FROM kine LIMIT 0').then(
    () => true,
    () => false,
  );
  if (!hasTable) {
    await ensureMember(slot, kineMember, signal);
    await stopMembers(slot.cluster, slot.name);
  }
  const table = await tableIn(slot, dir, { signal, note() {} });
  await loadTable({ ...table, before: widen, after: compactAt(restoredRevision()) }, dsnOf(slot), signal);
}

/** A kine in each slot, on one Postgres: Baton's own, or the user's. */
export const kine: Store = {
  backend: (slot) => `${loopback}:${slot.port('kine')}`,
  members: (spec) => (spec.store.dsnFile ? [kineMember] : [postgres, kineMember]),
  check,
  findPrograms: (host, { store }, context) => findTool(host, 'kine', store.kineVersion, context),
  placeOf: ({ store: { dsnFile } }) => dsnFile && databaseOf(dsnFile),
  checkRoom: (serving, spec) => checkConnections(dsnOf(serving), poolOf(serving.spec) + poolOf(spec)),
  dumpFile: 'kine.pgdump',
  read: (slot) => withStore(slot, urlOf(slot), readContents),
  mark: (slot, mark, seen) => withStore(slot, urlOf(slot), (call) => writeMark(call, mark, seen)),
  readKey: (slot, key) => withStore(slot, urlOf(slot), (call) => readKey(call, key)),
  writeKey: (slot, ...change) => withStore(slot, urlOf(slot), (call) => writeKey(call, ...change)),
  survey: ({ store: { dsnFile } }) => (dsnFile ? queryContents(readDsn(dsnFile)) : undefined),
  async backupPrograms(host, { store }, context): Promise<Programs> {
    const { pg_dump } = store.dsnFile ? await toolPrograms(host, 'postgres', context) : {};
    return pg_dump ? { pg_dump } : {};
  },
  dump: async (slot, dir, context) =>
    dumpTable(await tableIn(slot, dir, context), dsnOf(slot), context.signal),
  async *readDump(slot, dir, context) {
    yield* readTable(await tableIn(slot, dir, context), context.signal);
  },
  bytes: async (slot) =>
    Number(
      (await queryDsn<{ bytes: string }>(dsnOf(slot), "SELECT pg_table_size('kine') AS bytes"))[0]?.bytes,
    ),
  async loader(host, spec, context) {
    await kine.backupPrograms(host, spec, context);
    return load;
  },
  ownership,
  auditOf: (slot) => auditCaches(slot, urlOf(slot)),
  async tendOverlap(slot, isWanted) {
    const serves = (): boolean => isWanted() && slot.cluster.isServing(recorded(slot, kineMember));
    if (serves()) await keepRevisionMoving(slot, urlOf(slot), serves);
  },
};
