// Adapts a backup's settings to the host that brings the cluster up, and to what has happened since the backup.
import * as z from 'zod';
import { type Policy, policyOf } from '../../../shared/contract/cluster.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import type { Recreation } from '../../../shared/contract/host.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { minorOf, minorsBetween } from '../../../shared/contract/version.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import type { Identity } from '../../../shared/host/backup-manifest.ts';
import { hostName } from '../../../shared/host/name.ts';
import {
  type ClusterRecord,
  type PinnedConfig,
  type SlotConfig,
  slotOf,
} from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Hindsight } from '../keys/restore.ts';
import { withRestoredFiles } from './files.ts';
import type { Opened } from './open.ts';

type Writer = { version: string; emulates?: string };

export const writerOf = ({ spec: { version }, emulates }: SlotConfig): Writer => ({ version, emulates });

/** Live data needs the version that last wrote it, which may be later than the backup's. */
export function lastWriter(
  { latest, version, cluster }: Recreation,
  { manifest }: Opened,
  kept: Identity,
  known: ClusterRecord | undefined,
  marked: Partial<Writer> | undefined,
): Writer {
  if (latest && latest.at > manifest.takenAt) return latest;
  if (known) return writerOf(slotOf(known));
  if (manifest.cause === 'roll' && !version)
    throw new BatonError(
      'BadRequest',
      `that backup was taken before an upgrade from ${kept.spec.version}, and no report says how that ended: name the version that ${cluster} last ran with --to`,
    );
  return marked?.version ? { version: marked.version, emulates: marked.emulates } : writerOf(kept);
}

const newAddress = z.object({ advertiseAddress: clusterSpec.shape.advertiseAddress });

/** The port and the addresses may have been changed since the backup, and the host's own record then knows better. */
export function withPlaceOf(known: ClusterRecord | undefined, kept: Identity): Identity {
  if (!known) return kept;
  const { advertiseAddress } = slotOf(known).spec;
  return { ...kept, front: known.front, spec: { ...kept.spec, advertiseAddress } };
}

/** The backup's slot config, adapted to this host and to the version that last wrote the data. */
export function wantedFrom(host: Host, input: Recreation, kept: Identity, known: Writer): SlotConfig {
  const { withData, dsnFile = kept.spec.store.dsnFile } = input;

  const version = input.version ?? known.version;
  const lead = minorsBetween(known.emulates ? `v${known.emulates}.0` : known.version, version);
  if (version !== known.version && (lead < 0 || (withData && lead > 1)))
    throw new BatonError(
      'VersionSkew',
      `the data was written by ${known.version}, and cannot be given to ${version}`,
    );
  const emulates = minorOf(version) === minorOf(known.version) ? known.emulates : undefined;
  const { advertiseAddress = kept.spec.advertiseAddress } = parseInput(newAddress, input, 'BadRequest');
  const spec = {
    ...withRestoredFiles(host, kept.spec, kept.files, withData),
    version,
    host: kept.spec.host && hostName(host.layout, host.config),
    port: input.port ?? kept.front.port,
    bindAddress: input.bindAddress ?? kept.front.bindAddress,
    advertiseAddress,
    store: { ...kept.spec.store, dsnFile },
  };
  return { spec, emulates };
}

/**
 * The fields that need no roll, as they last were. An outdated `backup` could prune a target too far, or copy to it
 * in plain, so nothing is copied if the newest one cannot be known.
 */
export function latestPolicy(
  kept: Identity,
  known: ClusterRecord | undefined,
  { later, isNewestLocked }: Hindsight,
): { policy: Policy; warnings: string[] } {
  const own = known && slotOf(known);
  const policy = { ...policyOf((own ?? later ?? kept).spec), storeQuota: kept.spec.storeQuota };
  const { copyTo, unencrypted, ...backup } = policy.backup ?? {};
  if (own || !isNewestLocked || !copyTo) return { policy, warnings: [] };
  const warning = `no backup is copied to ${copyTo} until you apply the cluster's file, because its backup settings have changed since, and the newest backup could not be opened`;
  return { policy: { ...policy, backup }, warnings: [warning] };
}

/** What wrote the data in the user's database, as far as a new host can tell from the latest backup and the store's mark. */
export function lastWrittenWith(
  host: Host,
  target: PinnedConfig,
  latest: Identity,
  marked: Partial<Writer> = {},
): PinnedConfig {
  const { version = latest.spec.version, emulates } = marked.version ? marked : writerOf(latest);
  const { encryption, audit, scheduler, args } = withRestoredFiles(host, latest.spec, latest.files);
  return { ...target, spec: { ...target.spec, encryption, audit, scheduler, args, version }, emulates };
}
