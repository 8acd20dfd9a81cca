// What one replica gives another, so that the two run the same versions, settings and keys.

import * as z from 'zod';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { valueIn } from '../../../shared/contract/flags.ts';
import { lineup, replicaOn } from '../../../shared/contract/lineup.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { settingsIn, writeSettings } from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { requireMayServe, syncLineup } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { storeFiles } from '../../../shared/control-plane/stores/tls.ts';
import { accessFiles } from '../../../shared/host/access.ts';
import type { PastChanges, PinnedConfig } from '../../../shared/host/record.ts';
import { clusterRecord, pastChanges, pinnedConfig, slotOf } from '../../../shared/host/record.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import { decodeStored, encodeStored } from '../../../shared/system/stored.ts';
import { findAgain } from '../backups/earlier-programs.ts';
import { pkiOf } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { pinnedConfigOf, slotConfigFor } from '../lifecycle/slot-config.ts';
import { previousDir } from '../roll/previous.ts';
import { packedManifests, packManifests } from './manifests.ts';
import { requireNoNamesake } from './offer.ts';
import { seal, unseal } from './sealing.ts';

/** Texts by their file names. */
const texts = z.record(z.string().regex(/^\w[\w.-]*$/), z.string());

const parcel = z.object({
  lineup,
  config: pinnedConfig,
  /** The programs of the members without a slot. Only their versions count, since paths differ between hosts. */
  shared: pinnedConfig.shape.programs,
  past: pastChanges,
  pki: texts,
  settings: texts,
  previousSettings: texts,
  manifests: packedManifests.optional(),
  /** The digest of an encryption configuration that a flag names. That file is the user's on each host. */
  ownEncryption: z.string().optional(),
  createdAt: z.string().optional(),
  recreatedAt: z.string().optional(),
  owner: z.string().optional(),
  rekeyed: z.boolean().optional(),
  /** What is known of the stored objects holds on every host. */
  storage: clusterRecord.options[0].shape.storage,
});
export type Parcel = z.infer<typeof parcel>;

/** Each host issues these for itself. */
const ownFiles: string[] = [storeFiles.server, accessFiles.admin, accessFiles.kubeconfig];

function ownEncryptionOf({ args }: ClusterSpec): string | undefined {
  const path = valueIn(args?.apiserver, 'encryption-provider-config');
  return path && digestOf(readIfPresent(path) ?? '');
}

export async function pack(cluster: Cluster, to: string): Promise<string> {
  const slot = new Slot(cluster);
  await syncLineup(slot);
  requireMayServe(cluster.record);
  const {
    replica,
    shared,
    previous,
    changedAt,
    finalizedAt,
    wentBackFrom,
    createdAt,
    recreatedAt,
    owner,
    rekeyed,
  } = cluster.record;
  const recipient = replicaOn(replica?.lineup, to);
  if (!replica || !recipient)
    throw new BatonError(
      'NotAllowed',
      `host ${to} has no replica of ${cluster.name}, so it gets none of its keys`,
    );
  const content: Parcel = {
    lineup: replica.lineup,
    config: pinnedConfigOf(slotOf(cluster.record)),
    shared: shared.programs,
    past: { previous: previous && { ...previous, front: undefined }, changedAt, finalizedAt, wentBackFrom },
    pki: Object.fromEntries(Object.entries(pkiOf(slot)).filter(([file]) => !ownFiles.includes(file))),
    settings: settingsIn(slot.file('')),
    previousSettings: settingsIn(previousDir(cluster)),
    manifests: recipient.state === 'joining' ? packManifests(cluster.host, cluster.name) : undefined,
    ownEncryption: ownEncryptionOf(slot.spec),
    ...{ createdAt, recreatedAt, owner, rekeyed },
    storage: cluster.record.storage && { ...cluster.record.storage, rewriting: undefined },
  };
  return seal(encodeStored(content), recipient.key);
}

/** Refuses a parcel of another cluster of that name. */
export async function unpack(host: Host, name: string, sealed: string): Promise<Parcel> {
  const opened = decodeStored(
    await unseal(host, sealed),
    `what another host has sent of ${name}`,
    parcel.parse,
  );
  requireNoNamesake(host, name, opened.config.spec.name === name ? opened.lineup.id : undefined);
  return opened;
}

/** The directory that has the settings of the last parcel, with the previous settings in `previous`. */
export const parcelDir = ({ layout }: Host, name: string, ...more: string[]): string =>
  layout.cluster(name, 'parcel', ...more);

/** No slot uses a file of pki/ until the record names its generation. */
export function takeKeyFiles(
  { layout }: Host,
  { config, pki }: Parcel,
  wanted = (_: string): boolean => true,
): void {
  for (const [file, text] of Object.entries(pki)) {
    const path = layout.pki(config.spec.name, file);
    if (wanted(file) && readIfPresent(path) !== text) replaceFile(path, text);
  }
}

/** Finds the parcel's programs on this host, and lays out its settings. `own` has this host's address. */
export async function configFrom(
  host: Host,
  opened: Parcel,
  own: Pick<ClusterSpec, 'advertiseAddress'>,
  context: CallContext,
): Promise<{ config: PinnedConfig; past: PastChanges }> {
  const { config, past } = opened;
  const here = (spec: ClusterSpec): ClusterSpec => ({
    ...spec,
    host: undefined,
    advertiseAddress: own.advertiseAddress,
  });
  const spec = here(config.spec);
  if (ownEncryptionOf(spec) !== opened.ownEncryption)
    throw new BatonError(
      'BadSpec',
      `the file that --encryption-provider-config names differs between the hosts of ${spec.name}: give each the same`,
    );
  const dir = parcelDir(host, spec.name);
  writeSettings(dir, opened.settings);
  writeSettings(parcelDir(host, spec.name, 'previous'), opened.previousSettings);
  const checked = slotConfigFor(host, spec, spec, { dir });
  const store = { ...spec.store, kineVersion: config.programs.kine?.version };
  const programs = await findAgain(host, { spec: { ...spec, store } }, config.programs, context);
  return {
    config: { ...checked, emulates: config.emulates, keys: config.keys, programs },
    past: { ...past, previous: past.previous && { ...past.previous, spec: here(past.previous.spec) } },
  };
}
