import { createHash } from 'node:crypto';
import { createReadStream, existsSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { compareVersions, minorsBetween } from '../../../shared/contract/version.ts';
import { BatonError, type ErrorCode } from '../../../shared/errors.ts';
import type { Programs } from '../../../shared/host/record.ts';
import { clearForRestore, discard } from '../../../shared/host/removal.ts';
import { makePrivateDir, syncPath } from '../../../shared/system/files.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { allowedFile } from '../allowed.ts';
import { runToEnd } from '../command.ts';
import type { Flags } from '../command-line.ts';
import { commandLine } from '../command-line.ts';
import type { Member, Site } from '../members/member.ts';
import { leasePorts } from '../members/ports.ts';
import { stopMembers } from '../members/stop.ts';
import { toolPrograms } from '../programs.ts';
import { readContents, writeMark } from './contents.ts';
import { keepBelowQuota, quotaFlags } from './etcd-quota.ts';
import { withStore } from './grpc.ts';
import { lostData } from './lost.ts';
import { restoredRevision } from './revision.ts';
import { refuseSharing } from './sharing.ts';
import type { Store } from './store.ts';
import { storeClientTls, storeFiles, storeServerTls } from './tls.ts';

const urlOf = (site: Site, purpose: string): string => `https://${loopback}:${site.port(purpose)}`;

const dataOf = (site: Site): string => site.host.layout.cluster(site.record.name, 'etcd');

const databaseOf = (site: Site): string => join(dataOf(site), 'member/snap/db');

const endpointOf = (site: Site): string => site.spec.store.external?.endpoint ?? urlOf(site, 'etcd');

async function etcdctl(
  program: string,
  site: Site,
  command: string[],
  code: ErrorCode,
  signal: AbortSignal,
): Promise<string> {
  const { ca, certificate, key } = await storeClientTls(site);
  const flags = commandLine({ endpoints: endpointOf(site), cacert: ca, cert: certificate, key });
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
async function isOnlyFull(site: Site, signal: AbortSignal): Promise<boolean> {
  if (minorsBetween('v3.5.0', site.program('etcd').version) >= 0) return false;
  const listed = await etcdctl(
    site.program('etcdctl').path,
    site,
    ['alarm', 'list'],
    'GateFailed',
    signal,
  ).catch(() => '');
  const alarms = listed.match(/alarm:\w+/g) ?? [];
  return alarms.length > 0 && alarms.every((alarm) => alarm === 'alarm:NOSPACE');
}

const member: Member = {
  name: 'etcd',
  role: 'store',
  shared: true,
  listens: true,
  data: 'etcd',
  ports: ['etcd', 'etcdPeer'],
  // A cluster keeps its version of etcd: a newer one may be unable to open its data.
  findPrograms: (host, _, context, earlier) =>
    toolPrograms(host, 'etcd', context, { version: earlier.etcd?.version }),
  async prepare(site) {
    // An empty store must never stand in for one that has been lost.
    if (site.record.createdAt && !existsSync(databaseOf(site))) throw lostData(site, dataOf(site));
    const { ca, identity } = await storeServerTls(site);
    const [clients, peers] = [urlOf(site, 'etcd'), urlOf(site, 'etcdPeer')];
    const tls = ['', 'peer-'].flatMap((side) => [
      `--${side}cert-file=${identity}`,
      `--${side}key-file=${identity}`,
      `--${side}trusted-ca-file=${ca}`,
      `--${side}client-cert-auth=true`,
    ]);
    return {
      program: site.program('etcd').path,
      args: [
        '--name=baton',
        `--data-dir=${dataOf(site)}`,
        `--listen-client-urls=${clients}`,
        `--advertise-client-urls=${clients}`,
        `--listen-peer-urls=${peers}`,
        `--initial-advertise-peer-urls=${peers}`,
        `--initial-cluster=baton=${peers}`,
        '--enable-grpc-gateway=false',
        '--logger=zap',
        ...quotaFlags(site.spec),
        ...tls,
      ],
      env: {
        // Without this a quiet watch's version stands still, and a terminating front cannot move it.
        [progressVariable(site.program('etcd').version)]: '5s',
        // Before 3.5, etcd starts on arm64 only when told to.
        ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }),
      },
    };
  },
  gate: {
    async probe({ site, signal, client }) {
      const api = client('etcd', () => site.apiAt('etcd', storeFiles.ca, storeFiles.server));
      // An etcd that has reached its quota still serves reads and deletes, which are the way out.
      const { status, body } = await api.fetch('/health?exclude=NOSPACE', { signal });
      if (status === 200 || (await isOnlyFull(site, signal))) return undefined;
      return `/health answered ${status}: ${body.slice(0, 200)}`;
    },
  },
  upkeep: (site, signal) => withStore(site, endpointOf(site), (call) => keepBelowQuota(site, call, signal)),
};

async function load(program: string, site: Site, snapshot: string, signal: AbortSignal): Promise<void> {
  const run = (verb: string, flags: Flags): Promise<string> =>
    runToEnd(
      { program, args: ['snapshot', verb, snapshot, ...commandLine(flags)] },
      'RestoreFailed',
      signal,
      'pipe',
    );
  await stopMembers(site.cluster, undefined, ['store']);
  await leasePorts(site, member);
  // The draft is inside, since the directory may be a volume of its own.
  const [draft, peers] = [join(dataOf(site), 'draft'), urlOf(site, 'etcdPeer')];
  const { revision } = JSON.parse(await run('status', { 'write-out': 'json' }));
  makePrivateDir(dataOf(site));
  discard(draft);
  await run('restore', {
    name: 'baton',
    'data-dir': draft,
    'initial-advertise-peer-urls': peers,
    'initial-cluster': `baton=${peers}`,
    'bump-revision': Math.max(1, restoredRevision() - revision),
    'mark-compacted': true,
  });
  clearForRestore(dataOf(site), 'draft');
  renameSync(join(draft, 'member'), join(dataOf(site), 'member'));
  syncPath(dataOf(site));
  discard(draft);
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
  backend: (site) => endpointOf(site).replace(/.*\//, ''),
  members: ({ store }) => (store.external ? [] : [member]),
  check(host, { name, store: { external } }) {
    if (!external) return;
    refuseSharing(
      host.layout,
      name,
      'store.external',
      'etcd',
      (other) => other.external?.endpoint === external.endpoint,
    );
    for (const field of ['caFile', 'certFile', 'keyFile'] as const) {
      if (external[field]) allowedFile(host, `store.external.${field}`, external[field]);
    }
  },
  findPrograms: async () => ({}),
  read: (site) => withStore(site, endpointOf(site), readContents),
  mark: (site, mark, seen) => withStore(site, endpointOf(site), (call) => writeMark(call, mark, seen)),
  async backupPrograms(host, { store }, context): Promise<Programs> {
    const accepts = (version: string): boolean => compareVersions(version, oldestEtcdutl) >= 0;
    if (!store.external) return toolPrograms(host, 'etcdutl', context, { accepts });
    // A snapshot is only streamed to a file, so any etcdctl that the host has will do.
    const { etcdctl } = await toolPrograms(host, 'etcd', context, { accepts: () => true });
    return etcdctl ? { etcdctl } : {};
  },
  readDump: (_, dir, { signal }) => readSnapshot(join(dir, etcd.dumpFile), signal),
  async dump(site, dir, context) {
    const program = site.spec.store.external
      ? (await etcd.backupPrograms(site.host, site.spec, context)).etcdctl
      : site.program('etcdctl');
    if (!program) throw new BatonError('BackupFailed', 'there is no etcdctl');
    await etcdctl(
      program.path,
      site,
      ['snapshot', 'save', join(dir, etcd.dumpFile)],
      'BackupFailed',
      context.signal,
    );
  },
  dumpFile: 'etcd.snapshot',
  bytes: async (site) => statSync(databaseOf(site), { throwIfNoEntry: false })?.size,
  async loader(host, spec, context) {
    if (spec.store.external)
      throw new BatonError(
        'NotAllowed',
        "Baton does not run this cluster's etcd: restore its etcd.snapshot there with `etcdutl snapshot restore --bump-revision 1000000000 --mark-compacted`",
      );
    const { etcdutl } = await etcd.backupPrograms(host, spec, context);
    if (!etcdutl) throw new BatonError('ProgramUnavailable', 'there is no etcdutl');
    return (site, dir, signal) => load(etcdutl.path, site, join(dir, etcd.dumpFile), signal);
  },
};
