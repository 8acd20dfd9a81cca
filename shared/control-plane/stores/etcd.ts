import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, existsSync, renameSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { endpointsOf, oneEndpointOnly, shareAnEndpoint } from '../../contract/cluster-store.ts';
import { terminates } from '../../contract/front.ts';
import { compareVersions, minorsBetween } from '../../contract/version.ts';
import { storeDirOf } from '../../host/record/store-dirs.ts';
import type { Programs } from '../../host/record.ts';
import { isReplicated } from '../../host/record.ts';
import { clearForRestore, discard } from '../../host/removal.ts';
import { runToEnd } from '../../system/command.ts';
import { BatonError, type ErrorCode } from '../../system/errors.ts';
import { makePrivateDir, syncPath } from '../../system/files.ts';
import { acceptsConnections, loopback } from '../../system/ports.ts';
import type { Unit } from '../../system/runner/runner.ts';
import { allowedFile } from '../allowed.ts';
import { commandLine, type Flags } from '../distributions/command-line.ts';
import { alignLimits } from '../members/limits.ts';
import type { Member } from '../members/member.ts';
import { leasePorts } from '../members/ports.ts';
import { toolPrograms } from '../members/programs.ts';
import type { Slot } from '../members/slot.ts';
import { stopMembers } from '../members/stop.ts';
import { readContents, readKey, writeKey, writeMark } from './contents.ts';
import { answeringEndpoint } from './endpoints.ts';
import { joiningFlags } from './etcd-members.ts';
import { keepBelowQuota, quotaFlags } from './etcd-quota.ts';
import { type Call, withKeptStore, withStore } from './grpc.ts';
import { lostData } from './lost.ts';
import { restoredRevision } from './revision.ts';
import { refuseSharing } from './sharing.ts';
import type { Store } from './store.ts';
import { storeClientTls, storeFiles, storeServerTls } from './tls.ts';

export const urlOf = (slot: Slot, purpose: string): string => `https://${loopback}:${slot.port(purpose)}`;

export const dataOf = ({ host, record }: Slot): string =>
  host.layout.cluster(record.name, storeDirOf(record, 'etcd'));

export const databaseFileOf = (slot: Slot): string => join(dataOf(slot), 'member/snap/db');

const endpointOf = async (slot: Slot): Promise<string> =>
  slot.spec.store.external ? answeringEndpoint(slot) : urlOf(slot, 'etcd');

const withEtcd = async <T>(slot: Slot, use: (call: Call) => Promise<T>): Promise<T> =>
  withStore(slot, await endpointOf(slot), use);

async function etcdctl(
  program: string,
  slot: Slot,
  command: string[],
  code: ErrorCode,
  signal: AbortSignal,
): Promise<string> {
  const { ca, certificate, key } = await storeClientTls(slot);
  const flags = commandLine({ endpoints: await endpointOf(slot), cacert: ca, cert: certificate, key });
  return runToEnd({ program, args: [...flags, ...command], env: { ETCDCTL_API: '3' } }, code, signal, 'pipe');
}

/**
 * etcd 3.5 knows only the experimental name, 3.7 only the plain one, and 3.6 refuses both together.
 * It is a variable because an early 3.4, which knows neither, would refuse a flag.
 */
export const progressVariable = (version: string): string =>
  `ETCD_${minorsBetween('v3.6.0', version) < 0 ? 'EXPERIMENTAL_' : ''}WATCH_PROGRESS_NOTIFY_INTERVAL`;

/** The first etcdutl that can raise a revision. It restores for any etcd from 3.4 on. */
const oldestEtcdutl = 'v3.5.10';

/** etcd 3.4 ignores `exclude` and gives no reason, so etcdctl must say whether NOSPACE is its only alarm. */
async function isOnlyFull(slot: Slot, signal: AbortSignal): Promise<boolean> {
  if (minorsBetween('v3.5.0', slot.program('etcd').version) >= 0) return false;
  const listed = await etcdctl(
    slot.program('etcdctl').path,
    slot,
    ['alarm', 'list'],
    'GateFailed',
    signal,
  ).catch(() => '');
  const alarms = listed.match(/alarm:\w+/g) ?? [];
  return alarms.length > 0 && alarms.every((alarm) => alarm === 'alarm:NOSPACE');
}

/** etcd reads the flags that begin with `initial-` only when it has no data yet. */
export async function etcdUnit(slot: Slot, initial: Flags = {}): Promise<Unit> {
  const { ca, identity } = await storeServerTls(slot);
  const [clients, peers] = [urlOf(slot, 'etcd'), urlOf(slot, 'etcdPeer')];
  const tls = ['', 'peer-'].flatMap((side) => [
    `--${side}cert-file=${identity}`,
    `--${side}key-file=${identity}`,
    `--${side}trusted-ca-file=${ca}`,
    `--${side}client-cert-auth=true`,
  ]);
  const flags = {
    name: 'baton',
    'data-dir': dataOf(slot),
    'listen-client-urls': clients,
    'advertise-client-urls': clients,
    'listen-peer-urls': peers,
    'initial-advertise-peer-urls': peers,
    'initial-cluster': `baton=${peers}`,
    'enable-grpc-gateway': false,
    logger: 'zap',
    ...initial,
  };
  return {
    program: slot.program('etcd').path,
    args: commandLine(flags, [...quotaFlags(slot.spec), ...tls]),
    env: {
      // Without this a quiet watch's version stands still, and a terminating front cannot move it.
      [progressVariable(slot.program('etcd').version)]: '5s',
      // Before 3.5, etcd starts on arm64 only when told to.
      ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }),
    },
  };
}

export const etcdMember: Member = {
  name: 'etcd',
  role: 'store',
  shared: true,
  listens: true,
  data: 'etcd',
  ports: ['etcd', 'etcdPeer'],
  // A cluster keeps its version of etcd: a newer one may be unable to open its data.
  findPrograms: (host, { store }, context, earlier) =>
    toolPrograms(host, 'etcd', context, { version: earlier.etcd?.version ?? store.version }),
  async prepare(slot) {
    const joining = joiningFlags(slot);
    // An empty store must never stand in for one that has been lost.
    if (slot.record.createdAt && !joining && !existsSync(databaseFileOf(slot)))
      throw lostData(slot, dataOf(slot));
    // A member whose first start was cut short has a database but no log. It must not found an etcd of its own.
    const neverAlone = isReplicated(slot.record) ? { 'initial-cluster-state': 'existing' } : undefined;
    return etcdUnit(slot, joining ?? neverAlone);
  },
  gate: {
    async probe({ slot, signal, client }) {
      // A member that waits for its peers must stay, or a quorum might never form. The server waits for one.
      if (isReplicated(slot.record))
        return (await acceptsConnections(slot.port('etcd'))) ? undefined : 'it is not listening';
      const api = client('etcd', () => slot.apiAt('etcd', storeFiles.ca, storeFiles.server));
      // An etcd that has reached its quota still serves reads and deletes, which are the way out.
      const { status, body } = await api.fetch('/health?exclude=NOSPACE', { signal });
      if (status === 200 || (await isOnlyFull(slot, signal))) return undefined;
      return `/health answered ${status}: ${body.slice(0, 200)}`;
    },
  },
  async upkeep(slot, signal) {
    await withKeptStore(slot, urlOf(slot, 'etcd'), (call) => keepBelowQuota(slot, call, signal));
    await alignLimits(slot, etcdMember.name);
  },
};

const etcdutlWith = (program: string, args: string[], signal: AbortSignal): Promise<string> =>
  runToEnd({ program, args: ['snapshot', ...args] }, 'RestoreFailed', signal, 'pipe');

/** Replaces the member's data with a snapshot's, or leaves it as it is. */
export async function unpackSnapshot(
  etcdutl: string,
  slot: Slot,
  snapshot: string,
  more: Flags,
  signal: AbortSignal,
): Promise<void> {
  // The draft is inside, since the directory may be a volume of its own.
  const [draft, peers] = [join(dataOf(slot), 'draft'), urlOf(slot, 'etcdPeer')];
  makePrivateDir(dataOf(slot));
  discard(draft);
  const flags = {
    name: 'baton',
    'data-dir': draft,
    'initial-advertise-peer-urls': peers,
    'initial-cluster': `baton=${peers}`,
  };
  await etcdutlWith(etcdutl, ['restore', snapshot, ...commandLine({ ...flags, ...more })], signal);
  clearForRestore(join(dataOf(slot), 'member'));
  renameSync(join(draft, 'member'), join(dataOf(slot), 'member'));
  for (const dir of [dataOf(slot), dirname(dataOf(slot))]) syncPath(dir);
  discard(draft);
}

export async function revisionIn(etcdutl: string, file: string, signal: AbortSignal): Promise<number> {
  return JSON.parse(await etcdutlWith(etcdutl, ['status', file, '--write-out=json'], signal)).revision;
}

/** Starts a new history from a snapshot or a database, so that no client and no former member takes it for the old. */
export async function beginAnew(
  etcdutl: string,
  slot: Slot,
  file: string,
  more: Flags,
  signal: AbortSignal,
): Promise<void> {
  const revision = await revisionIn(etcdutl, file, signal);
  const flags = {
    'bump-revision': Math.max(1, restoredRevision() - revision),
    'mark-compacted': true,
    'initial-cluster-token': randomUUID(),
  };
  await unpackSnapshot(etcdutl, slot, file, { ...flags, ...more }, signal);
}

async function load(etcdutl: string, slot: Slot, snapshot: string, signal: AbortSignal): Promise<void> {
  await stopMembers(slot.cluster, undefined, ['store']);
  await leasePorts(slot, etcdMember);
  await beginAnew(etcdutl, slot, snapshot, {}, signal);
}

/** A snapshot ends with the SHA-256 of all before it. */
async function* readSnapshot(path: string, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  const [hash, start] = [createHash('sha256'), Math.max(1, statSync(path).size - 32)];
  for await (const chunk of createReadStream(path, { end: start - 1, signal })) {
    hash.update(chunk);
    yield chunk;
  }
  if (!hash.digest().equals(await buffer(createReadStream(path, { start }))))
    throw new Error(`${etcd.dumpFile} fails its own checksum`);
}

/** One etcd, which both slots share: Baton's own, or the user's. */
export const etcd: Store = {
  backend: (slot) => (endpointsOf(slot.spec.store)[0] ?? urlOf(slot, 'etcd')).replace(/.*\//, ''),
  members: ({ store }) => (store.external ? [] : [etcdMember]),
  check(host, spec) {
    const { name, store } = spec;
    const { external } = store;
    if (!external) return;
    // A file that names no front keeps the one that the cluster has.
    if (endpointsOf(store).length > 1 && !terminates(spec))
      throw new BatonError('BadSpec', `store.external.endpoints: ${oneEndpointOnly}`);
    refuseSharing(host.layout, name, 'store.external', 'etcd', (other) => shareAnEndpoint(other, store));
    for (const field of ['caFile', 'certFile', 'keyFile'] as const) {
      if (external[field]) allowedFile(host, `store.external.${field}`, external[field]);
    }
  },
  findPrograms: async () => ({}),
  read: (slot) => withEtcd(slot, readContents),
  mark: (slot, mark, seen) => withEtcd(slot, (call) => writeMark(call, mark, seen)),
  readKey: (slot, key) => withEtcd(slot, (call) => readKey(call, key)),
  writeKey: (slot, ...change) => withEtcd(slot, (call) => writeKey(call, ...change)),
  async backupPrograms(host, { store }, context): Promise<Programs> {
    const accepts = (version: string): boolean => compareVersions(version, oldestEtcdutl) >= 0;
    if (!store.external) return toolPrograms(host, 'etcdutl', context, { accepts });
    // A snapshot is only streamed to a file, so any etcdctl that the host has will do.
    const { etcdctl } = await toolPrograms(host, 'etcd', context, { accepts: () => true });
    return etcdctl ? { etcdctl } : {};
  },
  readDump: (_, dir, { signal }) => readSnapshot(join(dir, etcd.dumpFile), signal),
  async dump(slot, dir, context) {
    const program = slot.spec.store.external
      ? (await etcd.backupPrograms(slot.host, slot.spec, context)).etcdctl
      : slot.program('etcdctl');
    if (!program) throw new BatonError('BackupFailed', 'there is no etcdctl');
    await etcdctl(
      program.path,
      slot,
      ['snapshot', 'save', join(dir, etcd.dumpFile)],
      'BackupFailed',
      context.signal,
    );
  },
  dumpFile: 'etcd.snapshot',
  bytes: async (slot) => statSync(databaseFileOf(slot), { throwIfNoEntry: false })?.size,
  async loader(host, spec, context) {
    if (spec.store.external)
      throw new BatonError(
        'NotAllowed',
        "Baton does not run this cluster's etcd: restore its etcd.snapshot there with `etcdutl snapshot restore --bump-revision 1000000000 --mark-compacted`",
      );
    const { etcdutl } = await etcd.backupPrograms(host, spec, context);
    if (!etcdutl) throw new BatonError('ProgramUnavailable', 'there is no etcdutl');
    return (slot, dir, signal) => load(etcdutl.path, slot, join(dir, etcd.dumpFile), signal);
  },
};
