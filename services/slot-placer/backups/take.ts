import { chmodSync, renameSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { BackupCause, BackupInfo } from '../../../shared/contract/backup.ts';
import { stackOf } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { dumpVault, vaultDump } from '../../../shared/control-plane/addons/vault/database.ts';
import { hasVaultData } from '../../../shared/control-plane/addons/vault/kept.ts';
import { settingsIn } from '../../../shared/control-plane/distributions/settings.ts';
import { requireMayServe, syncLineup } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { claimOf } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { hasOwnPostgres, passwordFile } from '../../../shared/control-plane/stores/postgres.ts';
import type { Identity, Manifest } from '../../../shared/host/backup-manifest.ts';
import {
  backupsIn,
  describeBackup,
  encryptedSuffix,
  identityFile,
  manifestFile,
  timeAsName,
  writeIdentity,
} from '../../../shared/host/backup-manifest.ts';
import { revocationsOf } from '../../../shared/host/credentials.ts';
import { retiredBelow } from '../../../shared/host/keys.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { isReplicated, requireServing, slotOf } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { digestOfFile } from '../../../shared/system/digest.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { listIfPresent, makePrivateDir, syncPath } from '../../../shared/system/files.ts';
import { writeStored } from '../../../shared/system/stored.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { pinnedConfigOf } from '../lifecycle/slot-config.ts';
import { encryptionTo, transfer } from './cipher.ts';
import { requireContent, textsIn } from './content.ts';
import { innerFiles, namedFiles, requireEncryptionFile } from './files.ts';
import { copyPending, isPruned, prune } from './targets.ts';

const mostBackups = 100;

export function pkiOf(slot: Slot): Identity['pki'] {
  // The password belongs to this host's Postgres, and a new host makes its own.
  const files = listIfPresent(slot.pki('')).filter((file) => file !== passwordFile && !file.endsWith('.tmp'));
  return Object.fromEntries(files.map((file) => [file, slot.readPki(file)]));
}

function identityOf(slot: Slot): Identity {
  const config = slot.record.restoring?.savesAs ?? slotOf(slot.record, slot.name);
  return {
    ...pinnedConfigOf(config),
    front: slot.record.front,
    pki: pkiOf(slot),
    settings: settingsIn(slot.file('')),
    files: namedFiles(slot.host, config.spec),
    innerFiles: innerFiles(slot.host, slot.record.name),
  };
}

async function fill(slot: Slot, draft: string, cause: BackupCause, context: CallContext): Promise<void> {
  const { spec } = slot;
  const takenAt = timestamp();
  const store = storeOf(spec);
  const hasVault = stackOf(spec).includes('vault')
    ? cause !== 'restore' || hasOwnPostgres(slot)
    : await hasVaultData(slot);
  const claim = claimOf(slot.host.layout, slot.record);
  const identity = identityOf(slot);
  // A restore is how the user gets a lost file back.
  if (cause !== 'restore') requireEncryptionFile(identity);
  writeIdentity(slot.host.layout, draft, identity);
  const withdrawn = slot.record.rekeyed && {
    clusterId: claim.id,
    revoked: revocationsOf(slot.host.layout, spec.name),
    retiredBelow: retiredBelow(slot.config),
  };
  await store.dump(slot, draft, context);
  if (!statSync(join(draft, store.dumpFile), { throwIfNoEntry: false })?.size)
    throw new Error(`the dump ${store.dumpFile} is empty`);
  const dump = store.readDump(slot, draft, context);
  // The user's table cannot be moved aside, so a restore saves whatever is left in it.
  await (cause === 'restore' && spec.store.dsnFile ? textsIn(dump, []) : requireContent(dump, claim));
  if (hasVault) await textsIn(await dumpVault(slot, draft, context.signal), []);

  const encrypt = spec.backup?.encryptTo && (await encryptionTo(spec.backup.encryptTo));
  const files: Manifest['files'] = {};
  for (const file of [identityFile, store.dumpFile, ...(hasVault ? [vaultDump] : [])]) {
    const path = join(draft, file);
    const stored = encrypt ? path + encryptedSuffix : path;
    if (encrypt) {
      await transfer(path, stored, context.signal, encrypt);
      discard(path);
    }
    chmodSync(stored, 0o600);
    syncPath(stored);
    files[basename(stored)] = await digestOfFile(stored);
  }
  const manifest: Manifest = {
    cluster: spec.name,
    id: claim.id,
    takenAt,
    cause,
    version: identity.spec.version,
    encrypted: Boolean(encrypt),
    ...(withdrawn && { withdrawn }),
    files,
  };
  writeStored(join(draft, manifestFile), manifest);
}

/** A backup enters `backups/` only when it is whole and on disk. */
async function write(slot: Slot, cause: BackupCause, context: CallContext): Promise<string> {
  const { layout } = slot.host;
  const [backups, drafts] = [
    layout.cluster(slot.record.name, 'backups'),
    layout.cluster(slot.record.name, 'unfinished-backups'),
  ];
  const time = timeAsName();
  // Its own directory, since a dump that outlived a crash of ours may still be writing.
  const [draft, backup] = [join(drafts, time), join(backups, time)];
  try {
    const isLimited = cause === 'roll' || cause === 'manual';
    if (isLimited && backupsIn(backups).filter((each) => !isPruned(each.cause)).length >= mostBackups)
      throw new Error(
        `${backups} holds ${mostBackups} backups, and Baton deletes only scheduled ones: move some away`,
      );
    makePrivateDir(draft);
    await fill(slot, draft, cause, context);
    makePrivateDir(backups);
    renameSync(draft, backup);
    syncPath(backups);
    if (isPruned(cause)) prune(backups, slot, backup);
    return backup;
  } catch (error) {
    throw new BatonError('BackupFailed', `the store could not be backed up: ${messageOf(error)}`, {
      cause: error,
    });
  } finally {
    discard(drafts);
  }
}

/** From a new slot's start until a roll's end, the data belongs to neither version. */
export function isSteady({ roll, restoring }: ClusterRecord): boolean {
  return !restoring && (roll?.stage ?? 'claimed') === 'claimed';
}

export function requireSteady({ record }: Cluster): void {
  if (!isSteady(requireServing(record)))
    throw new BatonError(
      'Busy',
      `${record.name} is in roll ${record.roll?.id}: try again when that has ended`,
    );
}

/** Takes a backup, and copies it off the host. If the copy fails, the backup is kept, with a `problem`. */
export function takeBackup(cluster: Cluster, cause: BackupCause, context: CallContext): Promise<BackupInfo> {
  return cluster.backups.runFor(context, async (call) => {
    if (cause !== 'roll' && cause !== 'restore' && !cluster.record.storeOpen) requireSteady(cluster);
    const slot = new Slot(cluster);
    if (isReplicated(cluster.record) && !cluster.record.storeOpen) {
      // A member that is cut off from the others would hand out old data.
      await syncLineup(slot).catch((error) => {
        throw new BatonError('BackupFailed', `this replica's store does not answer: ${messageOf(error)}`);
      });
      requireMayServe(cluster.record);
    }
    const changedAt = cluster.record.backups?.keysChangedAt;
    const path = await write(slot, cause, call);
    // The cluster is down for a restore's backup, and does not wait for a copy.
    const isToCopy = cause !== 'restore' && slot.spec.backup?.copyTo;
    cluster.update((draft) => {
      const uncopied = [...(draft.backups?.uncopied ?? []), ...(isToCopy ? [basename(path)] : [])];
      draft.backups = { ...draft.backups, lastAt: timestamp(), uncopied, problem: undefined };
      if (cause !== 'restore' && draft.backups.keysChangedAt === changedAt)
        draft.backups.keysChangedAt = undefined;
    });
    const problem = cause === 'restore' ? undefined : await copyPending(cluster, call.signal);
    return { ...describeBackup(path), problem };
  });
}
