import { withClient } from '../../shared/client/with-client.ts';
import { longestCallMs } from '../../shared/contract/api.ts';
import type { BackupInfo } from '../../shared/contract/backup.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { clusterName } from '../terminal/arguments.ts';
import { openHere } from '../terminal/local.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { clusterArgument, json, local, type Verb } from '../terminal/verb.ts';

async function backUpHere(cluster: string): Promise<BackupInfo> {
  const { layout, config } = await openHere();
  const options = { timeoutMs: longestCallMs, patienceMs: config.bounds.hostSilence, onNote: progress };
  return callLocally(layout, ['slot-placer', 'takeBackup'], { cluster }, options);
}

async function run(name: string, options: JsonOption & { local?: boolean }): Promise<void> {
  const cluster = clusterName(name);
  const backup = await (options.local
    ? backUpHere(cluster)
    : withClient((client) => client.ask('backup', { cluster }, progress)));
  print(options, backup, () => backup.problem ?? `${cluster} was backed up to ${backup.path}`);
  if (backup.problem) process.exitCode = 1;
}

export const verb: Verb = {
  summary: "back up a cluster's data, keys and settings",
  description:
    "Backs up a cluster's data, keys and settings while it serves, and prints where the backup is.",
  arguments: [clusterArgument],
  flags: [local, json],
  examples: ['prod'],
  run,
};
