import { durationMs } from '../../../shared/contract/duration.ts';
import { messageOf } from '../../../shared/errors.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { redact } from '../../../shared/redact.ts';
import { bounded, timestamp } from '../../../shared/time.ts';
import type { Cluster } from '../cluster.ts';
import { isSteady, takeBackup } from './take.ts';

const retryMs = 10 * 60_000;

export function isBackupDue({ record, backups: task }: Cluster): boolean {
  const every = slotOf(record).spec.backup?.every;
  if (!every || task.busy || !isSteady(record)) return false;
  const { scheduledAt, problem } = record.backups ?? {};
  const pauseMs = Math.min(durationMs(every), problem ? retryMs : Number.POSITIVE_INFINITY);
  // A clock that has been put back must not stop the schedule.
  return !scheduledAt || Math.abs(Date.now() - Date.parse(scheduledAt)) >= pauseMs;
}

/** Takes the backup that is due. A failure shows in the status. */
export async function backUpOnSchedule(cluster: Cluster): Promise<void> {
  // First, so that a disk that is too full to note the try is not tried.
  cluster.update((draft) => {
    draft.backups = { ...draft.backups, scheduledAt: timestamp() };
  });
  const problem = await bounded(
    'the backup, which bounds.backup limits,',
    cluster.host.config.bounds.backup,
    (signal) => takeBackup(cluster, 'schedule', { signal, note() {} }),
  ).then((backup) => backup.problem, messageOf);
  // It was called off for a deletion or a restore.
  if (cluster.record.state !== 'running' || cluster.record.restoring) return;
  cluster.update((draft) => {
    draft.backups = { ...draft.backups, problem: problem && redact(problem) };
  });
  if (problem) throw new Error(problem);
}
