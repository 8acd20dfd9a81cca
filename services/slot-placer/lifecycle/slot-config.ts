import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { endpointsOf, shareAnEndpoint } from '../../../shared/contract/cluster-store.ts';
import { definitionOf } from '../../../shared/control-plane/distributions/custom/definition.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { checkSettings } from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { membersOf } from '../../../shared/control-plane/stack.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import type { PinnedConfig, Programs, SlotConfig, SlotRecord } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { checkBackupPolicy } from '../backups/targets.ts';
import { checkLimits } from './promises.ts';

const fixedPartOf = ({ distribution, custom, store }: ClusterSpec): string =>
  JSON.stringify([distribution, custom, Boolean(store.external)]);

/** The host's own check of a spec that came over NATS. It adds what only the host's config can say. */
export function slotConfigFor(
  host: Host,
  spec: ClusterSpec,
  serving?: ClusterSpec,
  kept: { dir?: string; custom?: SlotConfig['custom'] } = {},
): SlotConfig {
  if (serving && fixedPartOf(spec) !== fixedPartOf(serving)) {
    throw new BatonError(
      'BadSpec',
      'a roll cannot change the distribution, or move the data to or from an etcd of yours',
    );
  }
  if (serving?.store.external && !shareAnEndpoint(spec.store, serving.store))
    throw new BatonError(
      'BadSpec',
      `store.external: keep at least one of ${endpointsOf(serving.store).join(', ')}, since Baton does not move the data to another etcd of yours`,
    );
  checkLimits(host, spec);
  const slotConfig = { spec, custom: kept.custom ?? definitionOf(host, spec) };
  membersOf(slotConfig);
  storeOf(spec).check(host, spec);
  distributionOf(spec).check(host, slotConfig, serving);
  checkSettings(host, spec, kept.dir);
  checkBackupPolicy(host, spec, serving);
  return slotConfig;
}

/** The one version that the distribution's programs give. If one was asked for, it must be that. */
export function versionOf(slotConfig: SlotConfig, programs: Programs, wanted: string | undefined): string {
  const own = distributionOf(slotConfig.spec)
    .members(slotConfig)
    .flatMap(({ name }) => programs[name] ?? []);
  const version = wanted ?? own[0]?.version ?? slotConfig.spec.version;
  const odd = own.find((program) => program.version !== version);
  if (odd)
    throw new BatonError('VersionMismatch', `${odd.path} says that it is ${odd.version}, not ${version}`);
  return version;
}

export function slotFor(
  { spec, custom, emulates, keys, bridged }: SlotConfig,
  programs: Programs,
): SlotRecord {
  return {
    spec,
    custom,
    emulates,
    keys,
    bridged,
    programs,
    ports: {},
    stack: membersOf({ spec, custom, bridged }).map(({ name }) => name),
  };
}

/** What a slot runs, without where. */
export function pinnedConfigOf({ spec, custom, emulates, keys, programs }: PinnedConfig): PinnedConfig {
  return { spec, custom, emulates, keys, programs };
}
