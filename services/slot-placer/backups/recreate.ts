import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import * as z from 'zod';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import type { Recreation } from '../../../shared/contract/host.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { minorOf, minorsBetween } from '../../../shared/contract/version.ts';
import { checkSettings } from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { alone } from '../../../shared/control-plane/lineup.ts';
import { membersOf } from '../../../shared/control-plane/stack.ts';
import { claimFrom } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import type { Ownership } from '../../../shared/control-plane/stores/ownership.ts';
import type { Identity } from '../../../shared/host/backup-manifest.ts';
import { hostName } from '../../../shared/host/name.ts';
import { type SlotConfig, slotOf } from '../../../shared/host/record.ts';
import { entriesOf } from '../../../shared/host/removal.ts';
import { resolveVersion } from '../../../shared/host/versions.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { hindsightFor } from '../keys/hindsight.ts';
import { configForRestore, keysForRestore } from '../keys/restore.ts';
import { Cluster } from '../lifecycle/cluster.ts';
import { newRecord } from '../lifecycle/create.ts';
import { slotConfigFor, slotFor } from '../lifecycle/slot-config.ts';
import { healthyPeer } from '../replicas/peers.ts';
import { storeForRestore } from '../store-change/restore.ts';
import { findAgain, missingPrograms } from './earlier-programs.ts';
import { withRestoredFiles } from './files.ts';
import type { Opened } from './open.ts';
import { openBackup, requireSameIdentity, stagingOf } from './open.ts';
import { requireReplaceable } from './replaceable.ts';

type Writer = { version: string; emulates?: string };

const writerOf = ({ spec: { version }, emulates }: SlotConfig): Writer => ({ version, emulates });

/** Live data needs the version that last wrote it, which may be later than the backup's. */
function lastWriter(
  { latest, version, cluster }: Recreation,
  { manifest }: Opened,
  kept: Identity,
  stopped: Cluster | undefined,
  marked: Partial<Writer> | undefined,
): Writer {
  if (latest && latest.at > manifest.takenAt) return latest;
  if (stopped && !stopped.record.movedTo) return writerOf(slotOf(stopped.record));
  if (manifest.cause === 'roll' && !version)
    throw new BatonError(
      'BadRequest',
      `that backup was taken before an upgrade from ${kept.spec.version}, and no report says how that ended: name the version that ${cluster} last ran with --to`,
    );
  return marked?.version ? { version: marked.version, emulates: marked.emulates } : writerOf(kept);
}

const newAddress = z.object({ advertiseAddress: clusterSpec.shape.advertiseAddress });

/** The port and the addresses may have been changed since the backup, and the host's own record then knows better. */
function withPlaceOf(stopped: Cluster | undefined, kept: Identity): Identity {
  if (!stopped || stopped.record.movedTo) return kept;
  const { advertiseAddress } = slotOf(stopped.record).spec;
  return { ...kept, front: stopped.record.front, spec: { ...kept.spec, advertiseAddress } };
}

/** The backup's slot config, adapted to this host and to the version that last wrote the data. */
function wantedFrom(host: Host, input: Recreation, kept: Identity, known: Writer): SlotConfig {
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

/** Two hosts must never run one cluster, and a wrong DSN must not give an empty one. */
async function requireAbandoned(
  ownership: Ownership,
  { cluster, withData, force }: Recreation,
  { signal, note }: CallContext,
): Promise<void> {
  note('making sure that nothing writes to the database');
  const seen = await ownership.observe(signal).catch((error) => {
    throw new BatonError('NotAnswering', `the database cannot be read: ${messageOf(error)}`);
  });
  if (seen === 'empty' && !withData)
    throw new BatonError(
      'BadRequest',
      `the database holds no cluster: check its DSN, or run \`baton restore ${cluster}\``,
    );
  if (seen === 'written' && !force)
    throw new BatonError(
      'Busy',
      'something still writes to the database, so the old host may be alive: stop it, or pass --force',
    );
}

/** The old host's store may have writes that the backup lacks, and nothing would bring them here later. */
function refuseToAbandon({ cluster, former }: Recreation, { manifest: { takenAt } }: Opened): void {
  if (!former || (former.stoppedAt && former.stoppedAt <= takenAt)) return;
  throw new BatonError(
    'NewerData',
    `${cluster} served on host ${former.host} ${former.stoppedAt ? `until ${former.stoppedAt}` : 'until an unknown time'}, and this backup is of ${takenAt}. What was written in between would stay behind there: run \`baton backup ${cluster}\` and restore that backup, or pass --abandon-newer`,
  );
}

/** Live data may be encrypted with a key that is newer than the backup, so the user's files go first. */
function hasOwnSettings(host: Host, spec: ClusterSpec): boolean {
  try {
    checkSettings(host, spec);
    return true;
  } catch {
    return false;
  }
}

/** Writes the record of a cluster that comes from a backup, for `start` to go on from. `stopped` is what the host still has of it. */
export async function recordFromBackup(
  host: Host,
  input: Recreation,
  stopped: Cluster | undefined,
  context: CallContext,
): Promise<Cluster> {
  const { cluster: name, withData } = input;
  const rival = stopped && (await healthyPeer(stopped));
  if (rival)
    throw new BatonError(
      'Busy',
      `${name} serves on host ${rival.host}, and would be replaced by this backup: restore it without --local, or apply its file to bring this replica back`,
    );
  const opened = await openBackup(host, name, input, context);
  // The cluster's store may have been changed since the backup, and its data then belongs in the present one.
  const here = stopped?.record.storeDirs && !stopped.record.movedTo ? slotOf(stopped.record).spec : undefined;
  const { identity } = opened;
  const kept = here
    ? { ...identity, spec: { ...identity.spec, ...storeForRestore(identity.spec, here) } }
    : identity;
  requireSameIdentity(host, name, opened);
  if (!kept.spec.store.dsnFile && (input.dsnFile || !withData))
    throw new BatonError(
      'BadRequest',
      `${name} does not keep its data in a Postgres of yours, so only \`baton restore\` can bring it up, with the backup's data`,
    );
  refuseToAbandon(input, opened);
  const live = {
    ...kept.spec,
    store: { ...kept.spec.store, dsnFile: input.dsnFile ?? kept.spec.store.dsnFile },
  };
  const { mark } = await requireReplaceable(
    live,
    claimFrom(opened.id, live, (file) => kept.pki[file]),
  );
  const writer = withData ? writerOf(kept) : lastWriter(input, opened, kept, stopped, mark);
  const version =
    input.version && (await resolveVersion(host, { ...kept.spec, ...writer }, input.version, context.note));
  const { spec, emulates } = wantedFrom(host, { ...input, version }, withPlaceOf(stopped, kept), writer);
  const chosen = await keysForRestore(
    host,
    opened,
    withData,
    await hindsightFor(host, input, opened, context.signal),
  );
  const slotConfig = {
    ...slotConfigFor(host, spec, spec, { dir: stagingOf(host, name) }),
    emulates,
    ...configForRestore(host, opened, spec, chosen),
  };
  const store = storeOf(spec);
  if (withData) await store.loader(host, spec, context);
  const target = { ...slotConfig, programs: await findAgain(host, slotConfig, kept.programs, context) };
  const present = stopped?.record.shared.programs ?? {};
  const shared = {
    ...(await store.backupPrograms(host, spec, context)),
    ...present,
    ...(await missingPrograms(host, slotConfig, present, context)),
  };
  const ownership = store.ownership?.(spec);
  if (ownership) await requireAbandoned(ownership, input, context);

  const fresh = await newRecord(host, target, shared);
  const owner = ownership && { mark: randomUUID(), host: hostName(host.layout, host.config) };
  if (owner) await ownership.take(owner);
  // A record can be lost while the data is still there.
  const hasFiles = membersOf(slotConfig).some(
    ({ data }) => data && entriesOf(host.layout.cluster(name, data)).length > 0,
  );
  const keepsDirectory =
    stopped !== undefined || ownership !== undefined || existsSync(host.layout.cluster(name));
  const cluster = stopped ?? new Cluster(host, fresh);
  const { movedTo } = cluster.record;
  const leavesStore = here !== undefined && here.store.kind !== spec.store.kind;
  cluster.enter('creating', (draft) => {
    // Until the backup is loaded, the slot describes the present data, so that this can be saved first.
    // If the cluster had moved to another host, the slot here is outdated.
    if (movedTo || !withData) draft.slots[draft.activeSlot] = slotFor(target, target.programs);
    if (slotOf(draft).spec.store.dsnFile && spec.store.dsnFile)
      slotOf(draft).spec.store.dsnFile = spec.store.dsnFile;
    draft.shared.programs = shared;
    draft.rekeyed ||= chosen.isRekeyed;
    if (chosen.newKeys.length > 0) draft.backups = { ...draft.backups, keysChangedAt: timestamp() };
    Object.assign(draft, {
      id: draft.id ?? opened.id,
      front: fresh.front,
      formerFronts: undefined,
      owner: leavesStore ? draft.owner : owner?.mark,
      // A first start that fails leaves nothing, unless there is something to keep.
      createdAt: draft.createdAt ?? (keepsDirectory ? timestamp() : undefined),
    });
    draft.replica = alone(draft);
    const replacesData = hasFiles || leavesStore || (withData && ownership !== undefined);
    draft.restoring = {
      stage: replacesData ? 'saving' : 'loading',
      source: opened.source,
      call: input.call,
      newKeys: chosen.newKeys,
      target,
      withData,
      withSettings: withData || !hasOwnSettings(host, spec),
      force: input.force ?? false,
    };
  });
  return cluster;
}
