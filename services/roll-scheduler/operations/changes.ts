import type { SpecChange } from '../../../shared/contract/api.ts';
import { versionFor } from '../../../shared/contract/channel.ts';
import {
  type ClusterSpec,
  inlineConfigsOf,
  linksOf,
  policy,
  stackOf,
} from '../../../shared/contract/cluster.ts';
import { endpointsOf, shareAnEndpoint } from '../../../shared/contract/cluster-store.ts';
import { frontFor } from '../../../shared/contract/front.ts';
import type { Front } from '../../../shared/contract/host.ts';
import type { Lineup } from '../../../shared/contract/lineup.ts';
import { fullReplicas, replicasIn } from '../../../shared/contract/lineup.ts';
import { networkOf, requireSameNetwork } from '../../../shared/contract/network-rules.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { differences } from './differences.ts';

/** What can change, field by field, with defaults filled in so that spelling one out is no change. */
function changeable(spec: ClusterSpec): Map<string, unknown> {
  const nested = (
    ['labels', 'idle', 'backup', 'args', 'featureGates', 'audit', 'encryption', 'k3s'] as const
  ).flatMap((group) =>
    Object.entries(spec[group] ?? {}).map(([key, value]): [string, unknown] => [
      `${group}.${key}`,
      Array.isArray(value) && value.length === 0 ? undefined : value,
    ]),
  );
  return new Map([
    ['version', spec.version],
    ['front', spec.front ?? 'passthrough'],
    ['stack', stackOf(spec)],
    ['links', linksOf(spec)],
    ['address', spec.address],
    ['sans', spec.sans ?? []],
    ['channel', spec.channel],
    ['windows', spec.windows],
    ['reversible', spec.reversible ?? false],
    ['storeQuota', spec.storeQuota],
    ['cloudProvider', spec.cloudProvider],
    ...(['kind', 'version', 'dsnFile', 'kineVersion', 'maxConnections'] as const).map(
      (field): [string, unknown] => [`store.${field}`, spec.store[field]],
    ),
    ...(['caFile', 'certFile', 'keyFile'] as const).map((file): [string, unknown] => [
      `store.external.${file}`,
      spec.store.external?.[file],
    ]),
    ['store.external.endpoints', spec.store.external && endpointsOf(spec.store)],
    ['verifyKubelets', spec.verifyKubelets],
    ...Object.entries(networkOf(spec) ?? {}).map(([key, value]): [string, unknown] => [
      `network.${key}`,
      value,
    ]),
    ...nested,
    ...inlineConfigsOf(spec),
    ...Object.entries(spec.resources ?? {}).flatMap(([member, limits = {}]) =>
      Object.entries(limits).map(([kind, limit]): [string, unknown] => [
        `resources.${member}.${kind}`,
        limit,
      ]),
    ),
  ]);
}

/** Where a cluster is, as one of its hosts describes it. */
export type Placed = Front & { host: string; lineup?: Lineup };

/** The hosts that have a replica for good, in order. */
export const hostsOf = ({ host, lineup }: Pick<Placed, 'host' | 'lineup'>): string[] =>
  lineup
    ? replicasIn(lineup, 'serving', 'behind')
        .map((each) => each.host)
        .sort()
    : [host];

/** Whether a second host has a replica, or at least a front. */
export const hasSeveralHosts = (lineup: Lineup | undefined): lineup is Lineup =>
  (lineup?.replicas.length ?? 0) > 1;

function requireSamePlace(placed: Placed, { name, host, hosts, advertiseAddress }: ClusterSpec): void {
  const present = hostsOf(placed).join(', ');
  if (host && host !== present)
    throw new BatonError(
      'BadSpec',
      `host: ${name} is on ${present}, and this field does not move it to ${host}. Write \`hosts: [${host}]\` instead, or run \`baton move ${name} --to ${host}\``,
    );
  const { lineup } = placed;
  const isMoving = hosts !== undefined && hosts.toSorted().join(', ') !== present;
  if (!advertiseAddress || !(isMoving || hasSeveralHosts(lineup))) return;
  if (isMoving || !fullReplicas(lineup).some(({ address }) => address === advertiseAddress))
    throw new BatonError(
      'BadSpec',
      "advertiseAddress: each host has its own, so take it out of the file, and set it in the host's config.yaml",
    );
}

/** Two lists of endpoints lead to the same etcd if they have one in common. */
function requireSameEtcd({ name, store }: ClusterSpec, wanted: ClusterSpec): void {
  if (!(store.external || wanted.store.external) || shareAnEndpoint(store, wanted.store)) return;
  const remedy = store.external ? `keep at least one of ${endpointsOf(store).join(', ')}` : 'leave it out';
  throw new BatonError(
    'BadSpec',
    `store.external is fixed for the life of ${name}, since Baton moves no data to or from an etcd of yours: ${remedy}`,
  );
}

/** How a file differs from what serves. It throws if the file changes what is fixed for the cluster's life. */
export function changesBetween(serving: ClusterSpec, placed: Placed, wanted: ClusterSpec): SpecChange[] {
  const fixed: [string, unknown, unknown][] = [
    ['distribution', serving.distribution, wanted.distribution],
    ['custom', serving.custom, wanted.custom],
  ];
  for (const [field, from, to] of fixed) {
    if (from !== to)
      throw new BatonError(
        'BadSpec',
        `${field} is fixed for the life of ${serving.name}: it is ${from ?? 'unset'}, and cannot become ${to ?? 'unset'}`,
      );
  }
  requireSameEtcd(serving, wanted);
  requireSameNetwork(serving, wanted);
  requireSamePlace(placed, wanted);
  const [before, after] = [changeable(serving), changeable({ ...wanted, front: frontFor(wanted, serving) })];
  after.set('version', versionFor(wanted, serving.version));
  // These were chosen for the cluster if its file left them out, and leaving them out keeps them.
  for (const field of ['port', 'bindAddress', 'advertiseAddress'] as const) {
    before.set(field, placed[field]);
    after.set(field, wanted[field] ?? placed[field]);
  }
  if (hasSeveralHosts(placed.lineup)) after.set('advertiseAddress', placed.advertiseAddress);
  before.set('hosts', hostsOf(placed));
  after.set('hosts', wanted.hosts?.toSorted() ?? hostsOf(placed));
  const configs = inlineConfigsOf(wanted);
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((field) => ({ field, from: before.get(field), to: after.get(field) }))
    .filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to))
    .flatMap((each) => (configs.has(each.field) ? differences(each.field, each.from, each.to) : each));
}

export const isPolicy = ({ field }: SpecChange): boolean =>
  Object.hasOwn(policy.shape, field.replace(/\..*/s, ''));

/** Whether the changes take an operation, with a report. */
export const needsRoll = (changes: SpecChange[]): boolean => !changes.every(isPolicy);

export const needsSlot = (changes: SpecChange[]): boolean =>
  needsRoll(changes.filter(({ field }) => field !== 'hosts'));

/** A file that has fallen behind must not take a cluster back unasked. `how` leads up to `version` in the message. */
export function refuseDowngrade(file: ClusterSpec, version: string, how: string): void {
  if (compareVersions(versionFor(file, version), version) < 0)
    throw new BatonError(
      'Downgrade',
      `${file.name} ${how} ${version}, and the file says ${file.version}: update the file, or pass --allow-downgrade`,
    );
}
