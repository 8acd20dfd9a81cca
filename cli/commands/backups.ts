import { withClient } from '../../shared/client/with-client.ts';
import type { BackupInfo } from '../../shared/contract/backup.ts';
import { backupsIn } from '../../shared/host/backup-manifest.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { clusterName } from '../terminal/arguments.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';
import { clusterArgument, json, local, type Verb } from '../terminal/verb.ts';

export async function backupsOf(cluster: string, local: boolean | undefined): Promise<BackupInfo[]> {
  if (!local) return withClient((client) => client.ask('backups', { cluster }));
  return backupsIn((await ownLayout()).cluster(cluster, 'backups'));
}

async function run(name: string, options: JsonOption & { local?: boolean }): Promise<void> {
  const cluster = clusterName(name);
  const backups = await backupsOf(cluster, options.local);
  const hasHosts = backups.some(({ host }) => host);
  const rows = backups.map((each) => [
    each.name,
    ...(hasHosts ? [each.host] : []),
    each.version,
    each.cause,
    `${Math.max(each.bytes / 2 ** 20, 0.1).toFixed(1)} MB`,
    each.problem ?? (each.encrypted ? 'encrypted' : ''),
  ]);
  print(options, backups, () =>
    rows.length > 0
      ? table([['BACKUP', ...(hasHosts ? ['HOST'] : []), 'VERSION', 'TAKEN FOR', 'SIZE', ''], ...rows])
      : `${cluster} has no backup: \`baton backup ${cluster}\` takes one.`,
  );
}

export const verb: Verb = {
  summary: 'list the backups on its host, oldest first',
  description: 'Lists the backups of a cluster that are on its hosts, oldest first.',
  arguments: [clusterArgument],
  flags: [local, json],
  examples: ['prod'],
  run,
};
