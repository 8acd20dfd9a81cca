import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { compareVersions, minorsBetween } from '../../../shared/contract/version.ts';
import { BatonError, type ErrorCode } from '../../../shared/errors.ts';
import { syncPath } from '../../../shared/system/files.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { allowedFile } from '../allowed.ts';
import { runToEnd } from '../command.ts';
import type { Flags } from '../command-line.ts';
import { commandLine } from '../command-line.ts';
import type { Member, Site } from '../members/member.ts';
import { leasePorts } from '../members/ports.ts';
import { stopMembers } from '../members/stop.ts';
import { toolPrograms } from '../programs.ts';
import { restoredRevision } from './revision.ts';
import { refuseSharing } from './sharing.ts';
import type { Store } from './store.ts';
import { storeClientTls, storeFiles, storeServerTls } from './tls.ts';

const urlOf = (site: Site, purpose: string): string => `https://${loopback}:${site.port(purpose)}`;

const dataOf = (site: Site): string => site.host.layout.cluster(site.record.name, 'etcd');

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
    if (site.record.createdAt && !existsSync(dataOf(site)))
      throw new BatonError(
        'DamagedState',
        `${dataOf(site)} is gone: run \`baton restore ${site.record.name}\``,
      );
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
  const [draft, peers] = [`${dataOf(site)}.draft`, urlOf(site, 'etcdPeer')];
  const { revision } = JSON.parse(await run('status', { 'write-out': 'json' }));
  rmSync(draft, { recursive: true, force: true });
  await run('restore', {
    name: 'baton',
    'data-dir': draft,
    'initial-advertise-peer-urls': peers,
    'initial-cluster': `baton=${peers}`,
    'bump-revision': Math.max(1, restoredRevision() - revision),
    'mark-compacted': true,
  });
  rmSync(dataOf(site), { recursive: true, force: true });
  renameSync(draft, dataOf(site));
  syncPath(dirname(draft));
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
  async dump(site, dir, context) {
    // A snapshot is only streamed to a file, so any etcdctl that the host has will do.
    const program = site.spec.store.external
      ? (await toolPrograms(site.host, 'etcd', context, { accepts: () => true })).etcdctl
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
  bytes: async (site) => statSync(join(dataOf(site), 'member/snap/db'), { throwIfNoEntry: false })?.size,
  async loader(host, { store }, context) {
    if (store.external)
      throw new BatonError(
        'NotAllowed',
        "Baton does not run this cluster's etcd: restore its etcd.snapshot there with `etcdutl snapshot restore --bump-revision 1000000000 --mark-compacted`",
      );
    const { etcdutl } = await toolPrograms(host, 'etcdutl', context, {
      accepts: (version) => compareVersions(version, oldestEtcdutl) >= 0,
    });
    if (!etcdutl) throw new BatonError('ProgramUnavailable', 'there is no etcdutl');
    return (site, dir, signal) => load(etcdutl.path, site, join(dir, etcd.dumpFile), signal);
  },
};
