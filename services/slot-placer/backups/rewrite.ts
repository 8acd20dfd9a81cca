import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { policyOf, stackOf } from '../../../shared/contract/cluster.ts';
import { loadVault, vaultDump } from '../../../shared/control-plane/addons/vault/database.ts';
import { dormantPostgres } from '../../../shared/control-plane/addons/vault/kept.ts';
import { isInside } from '../../../shared/control-plane/allowed.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { ensureMember } from '../../../shared/control-plane/members/start.ts';
import { stopStack } from '../../../shared/control-plane/members/stop.ts';
import { membersOf } from '../../../shared/control-plane/stack.ts';
import { claimOf } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { requireOurs } from '../../../shared/control-plane/stores/ownership.ts';
import { hasOwnPostgres, postgres } from '../../../shared/control-plane/stores/postgres.ts';
import { timeAsName } from '../../../shared/host/backup-manifest.ts';
import { type ClusterRecord, type Restoring, slotOf } from '../../../shared/host/record.ts';
import { clearForRestore, entriesOf, moveAside } from '../../../shared/host/removal.ts';
import { vaultFiles } from '../../../shared/host/vault.ts';
import { BatonError, type Failure, failureOf, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { makePrivateDir, replaceFile, syncPath } from '../../../shared/system/files.ts';
import { bounded } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { slotFor } from '../lifecycle/slot-config.ts';
import { noteRestoredStore, onStoreOf } from '../store-change/restore.ts';
import { restoreInnerFiles } from './files.ts';
import { discardStaging, stagedIdentity, stagingOf } from './open.ts';
import { requireReplaceable } from './replaceable.ts';
import { takeBackup } from './take.ts';

// Carries out the record's journal of a restore. Each stage can be repeated after a crash.

function journalOf({ record }: Cluster): Restoring {
  if (!record.restoring) throw new BatonError('RollEnded', `${record.name} is not being restored`);
  return record.restoring;
}

function advance(cluster: Cluster, news: Partial<Restoring>, also?: (draft: ClusterRecord) => void): void {
  cluster.update((draft) => {
    draft.restoring = { ...journalOf(cluster), ...news };
    also?.(draft);
  });
}

const bringsVault = ({ host, record }: Slot): boolean =>
  existsSync(join(stagingOf(host, record.name), vaultDump));

/** The members whose data the restore may replace. */
function dataKeepers(slot: Slot): Member[] {
  const own = membersOf(slot.config).filter(({ data }) => data);
  return bringsVault(slot) ? [...own, ...dormantPostgres(slot)] : own;
}

/** Moves the stores' own directories out of the way, whatever state they are in. */
async function setAside(slot: Slot<Cluster>): Promise<string | undefined> {
  const {
    cluster,
    host: { layout },
  } = slot;
  await stopStack(cluster, { closeFront: false });
  const aside = layout.cluster(cluster.name, 'damaged', timeAsName());
  const present = dataKeepers(slot).flatMap(({ data }) =>
    data && entriesOf(layout.cluster(cluster.name, data)).length > 0 ? data : [],
  );
  if (present.length === 0) return undefined;
  makePrivateDir(aside);
  cpSync(slot.pki(''), join(aside, 'pki'), { recursive: true });
  for (const data of present) moveAside(layout.cluster(cluster.name, data), join(aside, data));
  syncPath(aside);
  return aside;
}

const wontStart = (error: unknown): boolean =>
  hasCode(error, 'MemberExited', 'GateFailed', 'DamagedState', 'WrongStore');

/** Tries several times, because a store that died once may have been killed, with its files intact. */
async function startKeeper(
  slot: Slot<Cluster>,
  member: Member,
  signal: AbortSignal,
  tries = 3,
): Promise<void> {
  await ensureMember(slot, member, signal).catch((error) => {
    if (tries === 1 || !hasCode(error, 'MemberExited')) throw error;
    return startKeeper(slot, member, signal, tries - 1);
  });
}

/** Nothing writes any more, so this holds every write that was acknowledged. Returns where it is. */
async function savePresent(slot: Slot<Cluster>, signal: AbortSignal): Promise<string | undefined> {
  const { store } = slot.spec;
  let { force } = journalOf(slot.cluster);
  // The user's database may have nothing to save, and the vault's files are then kept as they are.
  const { isAbsent } = await requireReplaceable(slot.spec, claimOf(slot.host.layout, slot.record));
  if (isAbsent) return setAside(slot);
  try {
    for (const member of dataKeepers(slot)) {
      // On a new host there is only the user's database.
      if (store.dsnFile && !hasOwnPostgres(slot)) continue;
      await startKeeper(slot, member, signal).catch((error) => {
        // Moving its files saves all of a store that will not start, but nothing of the user's database.
        force ||= !store.dsnFile && wontStart(error);
        throw error;
      });
    }
    return (await takeBackup(slot.cluster, 'restore', { signal, note() {} })).path;
  } catch (error) {
    const hasOtherData = !store.dsnFile && error instanceof Error && hasCode(error.cause, 'WrongStore');
    if (force || hasOtherData) return setAside(slot);
    throw new BatonError(
      'BackupFailed',
      `the present state could not be saved, so nothing was restored (--force goes on without a dump of it): ${messageOf(error)}`,
    );
  }
}

const isAside = ({ host, record }: Slot, saved: string): boolean =>
  isInside(saved, host.layout.cluster(record.name, 'damaged'));

/**
 * For a restore that found nothing of the cluster's to dump, and was then interrupted. If the host has booted
 * since, the volume with the cluster's own data may be back, and that data has not been saved.
 */
async function saveAgain(slot: Slot<Cluster>, signal: AbortSignal): Promise<void> {
  const { saved, withData } = journalOf(slot.cluster);
  if (!withData || slot.spec.store.dsnFile || (saved && !isAside(slot, saved))) return;
  // A cluster that is being brought up has no store that could be started for a dump.
  const found = await (slot.record.roll ? savePresent(slot, signal) : setAside(slot));
  if (found && !saved) advance(slot.cluster, { saved: found });
}

async function load(present: Slot<Cluster>, signal: AbortSignal): Promise<void> {
  const { withData, target } = journalOf(present.cluster);
  const slot = onStoreOf(target, present);
  const staging = stagingOf(slot.host, slot.record.name);
  if (withData)
    await (await storeOf(slot.spec).loader(slot.host, slot.spec, { signal, note() {} }))(
      slot,
      staging,
      signal,
    );
  // The backup's vault may have left the stack, and a new host then has no Postgres for it unless the store is one.
  const isWanted =
    stackOf(target.spec).includes('vault') || (withData && slot.record.shared.programs.postgres);
  if (!bringsVault(slot) || !isWanted) return;
  try {
    await ensureMember(slot, { ...postgres, role: slot.spec.store.dsnFile ? 'vault' : 'store' }, signal);
    await loadVault(slot, staging, signal);
    const keys = stagedIdentity(slot.host, slot.record.name)?.pki[vaultFiles.keys];
    if (keys) replaceFile(slot.pki(vaultFiles.keys), keys);
  } catch (error) {
    // The cluster's own data is in, so there is only the way forward.
    const failure: Failure = {
      code: 'RestoreFailed',
      message: `the vault was not restored: ${messageOf(error)}`,
    };
    advance(present.cluster, { fault: { outcome: 'failed', failure } });
  }
}

/** Writes those of the backup's keys that `wanted` names. */
function putKeys(slot: Slot<Cluster>, wanted: (file: string) => boolean): void {
  for (const [file, text] of Object.entries(stagedIdentity(slot.host, slot.record.name)?.pki ?? {}))
    if (wanted(file)) replaceFile(slot.pki(file), text);
}

/** What a failed load has made must not stand in for the store that was set aside. */
async function dropUnloaded(slot: Slot<Cluster>, aside: string): Promise<void> {
  await stopStack(slot.cluster, { closeFront: false });
  for (const { data = '' } of dataKeepers(slot))
    if (existsSync(join(aside, data))) clearForRestore(slot.host.layout.cluster(slot.record.name, data));
}

async function replaceData(slot: Slot<Cluster>, signal: AbortSignal): Promise<void> {
  const { cluster, host } = slot;
  const resumed = journalOf(cluster).stage === 'loading';
  try {
    putKeys(slot, (file) => !existsSync(slot.pki(file)));
    if (resumed) await saveAgain(slot, signal);
    else advance(cluster, { saved: await savePresent(slot, signal), stage: 'loading' });
    // This may be a host that died in the middle of a restore, and has lost the cluster since.
    await requireOurs(storeOf(slot.spec).ownership?.(slot.spec), slot.record);
    if (resumed)
      await requireReplaceable(slot.spec, { ...claimOf(host.layout, slot.record), wasMarked: false });
    // The vault's keys go with the vault's data.
    if (journalOf(cluster).withData) putKeys(slot, (file) => file !== vaultFiles.keys);
    await load(slot, signal);
  } catch (error) {
    const { saved } = journalOf(cluster);
    const { code, message } = failureOf(error);
    const wasSetAside = saved !== undefined && isAside(slot, saved);
    if (wasSetAside) await dropUnloaded(slot, saved);
    const intact = !resumed && !wasSetAside;
    const failure = {
      code,
      message: intact || !saved ? message : `${message}. The state from before is in ${saved}`,
    };
    return advance(cluster, {
      stage: 'starting',
      fault: { outcome: intact ? 'aborted' : 'failed', failure },
    });
  }
  advance(cluster, { stage: 'loaded' }, (draft) => {
    const { target } = journalOf(cluster);
    const { ports, spec } = slotOf(draft);
    noteRestoredStore(draft, target);
    draft.slots[draft.activeSlot] = {
      ...slotFor(
        {
          ...target,
          spec: {
            ...target.spec,
            ...policyOf(spec),
            storeQuota: (target.spec.store.kind === spec.store.kind ? spec : target.spec).storeQuota,
          },
        },
        target.programs,
      ),
      ports,
    };
    draft.previous = undefined;
  });
}

/** Stops the cluster, saves its data and replaces it. The caller starts the cluster, and then ends the journal. */
export async function rewrite(cluster: Cluster): Promise<Restoring> {
  const slot = new Slot(cluster);
  const { host } = cluster;
  if (journalOf(cluster).stage !== 'starting') {
    await cluster.stopTending('the cluster is being restored');
    // The backup's objects may be in older storage versions.
    cluster.update((draft) => Object.assign(draft, { storage: undefined }));
    await stopStack(cluster, { closeFront: false });
  }
  if (['saving', 'loading'].includes(journalOf(cluster).stage))
    await bounded(
      'the restore, which may take twice bounds.backup,',
      2 * host.config.bounds.backup,
      (signal) => replaceData(slot, signal),
    );
  const { stage, withSettings } = journalOf(cluster);
  if (stage === 'loaded') {
    restoreInnerFiles(host, cluster.name, stagedIdentity(host, cluster.name)?.innerFiles);
    await distributionOf(slot.spec).furnish(slot, withSettings ? stagingOf(host, cluster.name) : undefined);
    advance(cluster, { stage: 'starting' });
  }
  discardStaging(host, cluster.name);
  return journalOf(cluster);
}
