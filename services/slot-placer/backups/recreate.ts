import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Recreation } from '../../../shared/contract/host.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import {
  checkSettings,
  settingsIn,
  writeSettings,
} from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { alone } from '../../../shared/control-plane/lineup.ts';
import { membersOf } from '../../../shared/control-plane/stack.ts';
import { claimFrom } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import type { Ownership } from '../../../shared/control-plane/stores/ownership.ts';
import { hostName } from '../../../shared/host/name.ts';
import { knowsLastSlot, slotOf } from '../../../shared/host/record.ts';
import { entriesOf } from '../../../shared/host/removal.ts';
import { resolveVersion } from '../../../shared/host/versions.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { hindsightFor } from '../keys/hindsight.ts';
import { configForRestore, keysForRestore, newKeyWarnings } from '../keys/restore.ts';
import { Cluster } from '../lifecycle/cluster.ts';
import { newRecord } from '../lifecycle/create.ts';
import { slotConfigFor, slotFor } from '../lifecycle/slot-config.ts';
import { healthyPeer } from '../replicas/peers.ts';
import { storeForRestore } from '../store-change/restore.ts';
import { lastWriter, lastWrittenWith, latestPolicy, wantedFrom, withPlaceOf, writerOf } from './adapt.ts';
import { findAgain, missingPrograms } from './earlier-programs.ts';
import type { Opened } from './open.ts';
import { openBackup, requireSameIdentity, stagingOf } from './open.ts';
import { requireReplaceable } from './replaceable.ts';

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
  const known = stopped && knowsLastSlot(stopped.record) ? stopped.record : undefined;
  const writer = withData ? writerOf(kept) : lastWriter(input, opened, kept, known, mark);
  const version =
    input.version && (await resolveVersion(host, { ...kept.spec, ...writer }, input.version, context.note));
  const hindsight = await hindsightFor(host, input, opened, context.signal);
  const { policy, warnings } = latestPolicy(kept, known, hindsight);
  const wanted = wantedFrom(host, { ...input, version }, withPlaceOf(known, kept), writer);
  const [spec, emulates] = [{ ...wanted.spec, ...policy }, wanted.emulates];
  const chosen = await keysForRestore(host, opened, withData, hindsight);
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
  const latest = !known && withData && ownership ? (hindsight.later ?? kept) : undefined;
  const savesAs = latest && lastWrittenWith(host, target, latest, mark);
  if (latest) {
    const dir = host.layout.slot(name, cluster.record.activeSlot);
    writeSettings(dir, { ...latest.settings, ...(!movedTo && settingsIn(dir)) });
  }
  cluster.enter('creating', (draft) => {
    // Until the backup is loaded, the slot describes the present data, so that this can be saved first.
    if (!known || !withData) draft.slots[draft.activeSlot] = slotFor(target, target.programs);
    if (slotOf(draft).spec.store.dsnFile && spec.store.dsnFile)
      slotOf(draft).spec.store.dsnFile = spec.store.dsnFile;
    draft.shared.programs = shared;
    draft.rekeyed ||= chosen.isRekeyed;
    if (chosen.newKeys.length > 0) draft.backups = { ...draft.backups, keysChangedAt: timestamp() };
    Object.assign(draft, {
      id: draft.id ?? opened.id,
      fromBackup: !known || undefined,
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
      warnings: [...newKeyWarnings(chosen.newKeys), ...warnings],
      target,
      savesAs,
      withData,
      withSettings: withData || !hasOwnSettings(host, spec),
      force: input.force ?? false,
    };
  });
  return cluster;
}
