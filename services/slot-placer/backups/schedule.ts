import { backupIntervalMs } from '../../../shared/contract/backup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { type ClusterRecord, slotOf } from '../../../shared/host/record.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { freeBytes } from '../../../shared/system/files.ts';
import { redact } from '../../../shared/system/redact.ts';
import { Serial } from '../../../shared/system/serial.ts';
import { bounded, timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { isSteady, takeBackup } from './take.ts';
import { copyPending } from './targets.ts';

const retryMs = 10 * 60_000;

/** A host takes its scheduled backups one at a time. */
const turns = new Serial();

/** A clock that has been put back must not stop the schedule. */
const hasPassed = (ms: number, since: string | undefined): boolean =>
  !since || Math.abs(Date.now() - Date.parse(since)) >= ms;

function whatIsDue(record: ClusterRecord): 'backup' | 'copy' | undefined {
  const policy = slotOf(record).spec.backup;
  const everyMs = backupIntervalMs(policy) ?? Number.POSITIVE_INFINITY;
  const { scheduledAt, unfinished, uncopied = [], copyTriedAt } = record.backups ?? {};
  // A schedule in the file begins at once, and the usual one a day after the cluster was created.
  const last = scheduledAt ?? (policy?.every ? undefined : record.createdAt);
  if (policy?.every !== 'never' && hasPassed(unfinished ? Math.min(everyMs, retryMs) : everyMs, last))
    return 'backup';
  return uncopied.length > 0 && hasPassed(retryMs, copyTriedAt) ? 'copy' : undefined;
}

export function isBackupDue({ record, backups: task }: Cluster): boolean {
  return !task.busy && isSteady(record) && whatIsDue(record) !== undefined;
}

/** A backup that nobody has asked for must not fill the store's own disk. */
export async function requireRoom(slot: Slot): Promise<void> {
  const free = freeBytes(slot.host.layout.cluster(slot.record.name));
  const bytes = await storeOf(slot.spec)
    .bytes(slot)
    .catch(() => undefined);
  if (free < 3 * (bytes ?? 0))
    throw new Error(
      'no backup was taken, since the disk has less than three times the size of the store free',
    );
}

async function backUp(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const note = (news: ClusterRecord['backups']): void =>
    cluster.update((draft) => {
      draft.backups = { ...draft.backups, ...news };
    });
  // First, so that a disk that is too full to note the try is not tried.
  note({ scheduledAt: timestamp(), unfinished: true });
  const [slot, context] = [new Slot(cluster), { signal, note() {} }];
  try {
    await requireRoom(slot);
    await takeBackup(cluster, 'schedule', context);
    note({ unfinished: undefined });
    // A record from format 1 may not name the programs that a restore needs.
    const programs = await storeOf(slot.spec).backupPrograms(slot.host, slot.spec, context);
    cluster.update(({ shared }) => Object.assign(shared.programs, { ...programs, ...shared.programs }));
  } catch (error) {
    // It was called off for a deletion or a restore.
    if (cluster.record.state !== 'running' || cluster.record.restoring) return;
    note({ problem: redact(messageOf(error)) });
    throw error;
  }
}

/** Takes the backup that is due, or tries again to copy those that were not copied. A failure shows in the status. */
export function backUpOnSchedule(cluster: Cluster): Promise<void> {
  return turns.run('', () =>
    bounded('the backup, which bounds.backup limits,', cluster.host.config.bounds.backup, async (signal) => {
      if (cluster.record.state !== 'running' || !isBackupDue(cluster)) return;
      if (whatIsDue(cluster.record) === 'backup') return backUp(cluster, signal);
      await cluster.backups.runFor({ signal, note() {} }, (call) => copyPending(cluster, call.signal));
    }),
  );
}
