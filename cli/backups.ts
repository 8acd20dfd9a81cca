import { backupsIn } from '../services/slot-placer/backups/manifest.ts';
import type { BackupInfo } from '../shared/contract/backup.ts';
import { clusterName, withClient } from './context.ts';
import { ownLayout } from './local/owner.ts';
import type { JsonOption } from './output.ts';
import { print, table } from './output.ts';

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
