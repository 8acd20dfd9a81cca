import type { BackupInfo } from '../../shared/contract/backup.ts';
import { backupsIn } from '../../shared/host/backup-manifest.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { clusterName, withClient } from '../terminal/arguments.ts';
import type { JsonOption } from '../terminal/output.ts';
import { print, table } from '../terminal/output.ts';

export async function backupsOf(cluster: string, local: boolean | undefined): Promise<BackupInfo[]> {
  if (!local) return withClient((client) => client.ask('backups', { cluster }));
  return backupsIn((await ownLayout()).cluster(cluster, 'backups'));
}

export async function run(name: string, options: JsonOption & { local?: boolean }): Promise<void> {
  const cluster = clusterName(name);
  const backups = await backupsOf(cluster, options.local);
  const rows = backups.map((each) => [
    each.name,
    each.version,
    each.cause,
    `${(each.bytes / 2 ** 20).toFixed(1)} MB`,
    each.problem ?? (each.encrypted ? 'encrypted' : ''),
  ]);
  print(options, backups, () =>
    rows.length > 0
      ? table([['BACKUP', 'VERSION', 'TAKEN FOR', 'SIZE', ''], ...rows])
      : `${cluster} has no backup: \`baton backup ${cluster}\` takes one.`,
  );
}
