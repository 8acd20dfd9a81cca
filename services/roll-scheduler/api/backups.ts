// Each replica keeps the backups that it has taken.

import type { BackupInfo } from '../../../shared/contract/backup.ts';
import { fullReplicas } from '../../../shared/contract/lineup.ts';
import { hasCode } from '../../../shared/system/errors.ts';
import { askHost } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { lineupOf } from '../hosts/replicas.ts';
import type { Scheduler } from '../storage.ts';
import { hostNames } from '../tour/survey.ts';

/** The hosts to ask, of which there is one unless the cluster has several replicas. */
async function keepersOf(scheduler: Scheduler, cluster: string): Promise<string[]> {
  const host = await hostOf(scheduler, cluster);
  return [...new Set([host, ...hostNames(fullReplicas(await lineupOf(scheduler, cluster)))])];
}

/** Those of every replica that answers, oldest first. */
export async function listBackups(scheduler: Scheduler, cluster: string): Promise<BackupInfo[]> {
  const hosts = await keepersOf(scheduler, cluster);
  const listOn = async (host: string, at: number): Promise<BackupInfo[]> => {
    const backups = await askHost(scheduler, host, ['slot-placer', 'listBackups'], { cluster }).catch(
      (error) =>
        at > 0 && hasCode(error, 'Unreachable', 'Timeout', 'UnknownCluster') ? [] : Promise.reject(error),
    );
    return hosts.length > 1 ? backups.map((backup) => ({ ...backup, host })) : backups;
  };
  const all = (await Promise.all(hosts.map(listOn))).flat();
  return hosts.length > 1 ? all.sort((a, b) => a.name.localeCompare(b.name)) : all;
}

/** The host that lists a backup, or else any that answers. */
export async function hostWithBackup(scheduler: Scheduler, cluster: string, backup: string): Promise<string> {
  const isReplicated = fullReplicas(await lineupOf(scheduler, cluster)).length > 1;
  const backups = isReplicated ? await listBackups(scheduler, cluster) : [];
  return (
    backups.find(({ name, path }) => backup === name || backup === path)?.host ?? hostOf(scheduler, cluster)
  );
}
