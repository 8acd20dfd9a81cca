import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { BatonError } from '../../shared/errors.ts';
import type { Programs, SlotRecord } from '../../shared/host/record.ts';
import { distributionOf } from './distributions/index.ts';
import type { Host } from './host.ts';
import { membersOf } from './stack.ts';
import { storeOf } from './stores/index.ts';

/** The host's own check of a spec that came over NATS. */
export function checkSpec(host: Host, spec: ClusterSpec, serving?: ClusterSpec): void {
  if (serving && JSON.stringify(spec.store) !== JSON.stringify(serving.store)) {
    throw new BatonError('BadSpec', 'a roll cannot change the store');
  }
  membersOf(spec);
  storeOf(spec).check(host, spec);
  distributionOf(spec).check(host, spec, serving);
}

/** The one version that the distribution's programs give. If one was asked for, it must be that. */
export function versionOf(spec: ClusterSpec, programs: Programs, wanted: string | undefined): string {
  const own = distributionOf(spec)
    .members(spec)
    .flatMap(({ name }) => programs[name] ?? []);
  const version = wanted ?? own[0]?.version ?? spec.version;
  const odd = own.find((program) => program.version !== version);
  if (odd)
    throw new BatonError('VersionMismatch', `${odd.path} says that it is ${odd.version}, not ${version}`);
  return version;
}

export function slotFor(spec: ClusterSpec, programs: Programs): SlotRecord {
  return { spec, programs, ports: {}, stack: membersOf(spec).map(({ name }) => name) };
}
