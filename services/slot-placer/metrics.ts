import { backupIntervalMs } from '../../shared/contract/backup.ts';
import {
  type ClusterRecord,
  expectedMembers,
  isDiverted,
  isReplicated,
  slotOf,
} from '../../shared/host/record.ts';
import { serveMetrics } from '../../shared/service/metrics.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { isAlive } from '../../shared/system/procfs.ts';

/** One replica takes the scheduled backups. Another keeps the problem of its last try, from when that was its job. */
function isFailing(record: ClusterRecord, intervalMs: number): boolean {
  const { problem, scheduledAt = '' } = record.backups ?? {};
  const hasTriedLately = Date.now() - Date.parse(scheduledAt) < 2 * intervalMs;
  return Boolean(problem) && (hasTriedLately || !isReplicated(record));
}

export function exposeMetrics(context: ServiceContext): void {
  serveMetrics(context, (scrape) => {
    const up = scrape.gauge(
      'baton_member_up',
      '1 if the member runs and has passed its gate.',
      'cluster',
      'member',
    );
    const last = scrape.gauge('baton_backup_timestamp_seconds', 'When the last backup was taken.', 'cluster');
    const every = scrape.gauge(
      'baton_backup_interval_seconds',
      'How often a backup is scheduled.',
      'cluster',
    );
    const failing = scrape.gauge(
      'baton_backup_failing',
      '1 if the last scheduled backup, or its copy, failed.',
      'cluster',
    );
    const used = scrape.gauge('baton_store_used_bytes', "How much of Baton's etcd is in use.", 'cluster');
    const quota = scrape.gauge('baton_store_quota_bytes', "The quota of Baton's etcd.", 'cluster');
    const alarm = scrape.gauge(
      'baton_store_alarm',
      "1 while Baton's etcd refuses writes for want of room.",
      'cluster',
    );

    return scrape.eachCluster((record) => {
      if (isDiverted(record)) return;
      const { name: cluster, members, backups, store } = record;
      for (const member of expectedMembers(record)) {
        // During a roll it may serve in either slot.
        const serves = members.some(
          ({ name, ready, instance }) => name === member && ready && isAlive(instance),
        );
        up.set({ cluster, member }, Number(serves));
      }
      if (store) {
        used.set({ cluster }, store.usedBytes);
        quota.set({ cluster }, store.quotaBytes);
        alarm.set({ cluster }, store.problem ? 1 : 0);
      }
      const interval = backupIntervalMs(slotOf(record).spec.backup);
      if (backups?.lastAt) last.set({ cluster }, Date.parse(backups.lastAt) / 1000);
      if (!interval) return;
      every.set({ cluster }, interval / 1000);
      failing.set({ cluster }, Number(isFailing(record, interval)));
    });
  });
}
