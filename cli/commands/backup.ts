import { longestCallMs } from '../../shared/contract/api.ts';
import type { BackupInfo } from '../../shared/contract/backup.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { clusterName, withClient } from '../terminal/arguments.ts';
import { openHere } from '../terminal/local.ts';
import type { JsonOption } from '../terminal/output.ts';
import { print, progress } from '../terminal/output.ts';

async function backUpHere(cluster: string): Promise<BackupInfo> {
  const { layout, config } = await openHere();
  const options = { timeoutMs: longestCallMs, patienceMs: config.bounds.hostSilence, onNote: progress };
  return callLocally(layout, ['slot-placer', 'takeBackup'], { cluster }, options);
}

export async function run(name: string, options: JsonOption & { local?: boolean }): Promise<void> {
  const cluster = clusterName(name);
  const backup = await (options.local
    ? backUpHere(cluster)
    : withClient((client) => client.ask('backup', { cluster }, progress)));
  print(options, backup, () => backup.problem ?? `${cluster} was backed up to ${backup.path}`);
  if (backup.problem) process.exitCode = 1;
}
