import type { SpecChange } from '../../../shared/contract/api.ts';
import { type ClusterSpec, linksOf, policy, stackOf } from '../../../shared/contract/cluster.ts';
import { frontFor } from '../../../shared/contract/front.ts';
import type { Front } from '../../../shared/contract/host.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { BatonError } from '../../../shared/system/errors.ts';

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
    ['sans', spec.sans ?? []],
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
    ...nested,
  ]);
}

/** How a file differs from what serves. It throws if the file changes what is fixed for the cluster's life. */
export function changesBetween(
  serving: ClusterSpec,
  placed: Front & { host: string },
  wanted: ClusterSpec,
): SpecChange[] {
  const fixed: [string, unknown, unknown][] = [
    ['distribution', serving.distribution, wanted.distribution],
    ['custom', serving.custom, wanted.custom],
    ['store.external.endpoint', serving.store.external?.endpoint, wanted.store.external?.endpoint],
    ['host', placed.host, wanted.host ?? placed.host],
  ];
  for (const [field, from, to] of fixed) {
    if (from !== to)
      throw new BatonError(
        'BadSpec',
        `${field} is fixed for the life of ${serving.name}: it is ${from ?? 'unset'}, and cannot become ${to ?? 'unset'}`,
      );
  }
  const [before, after] = [changeable(serving), changeable({ ...wanted, front: frontFor(wanted, serving) })];
  // These were chosen for the cluster if its file left them out, and leaving them out keeps them.
  for (const field of ['port', 'bindAddress', 'advertiseAddress'] as const) {
    before.set(field, placed[field]);
    after.set(field, wanted[field] ?? placed[field]);
  }
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((field) => ({ field, from: before.get(field), to: after.get(field) }))
    .filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to));
}

export function needsRoll(changes: SpecChange[]): boolean {
  return changes.some(({ field }) => !Object.hasOwn(policy.shape, field.replace(/\..*/s, '')));
}

/** A file that has fallen behind must not take a cluster back unasked. `how` leads up to `version` in the message. */
export function refuseDowngrade(file: ClusterSpec, version: string, how: string): void {
  if (compareVersions(file.version, version) < 0)
    throw new BatonError(
      'Downgrade',
      `${file.name} ${how} ${version}, and the file says ${file.version}: update the file, or pass --allow-downgrade`,
    );
}
