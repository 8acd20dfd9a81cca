import { clusterName, userName, withClient } from './context.ts';
import { openHere, recreateHere } from './local/drive.ts';
import { progress } from './output.ts';
import type { RevivalFlags } from './restore.ts';
import { printRecreated, revivalFrom } from './restore.ts';

export async function run(name: string, flags: RevivalFlags & { from: string }): Promise<void> {
  const cluster = clusterName(name);
  const input = revivalFrom(cluster, flags.from, flags);
  const made = flags.local
    ? await recreateHere(await openHere(), { ...input, withData: false })
    : await withClient((client) => client.ask('recover', { ...input, requestedBy: userName() }, progress));
  printRecreated(flags, cluster, made);
}
