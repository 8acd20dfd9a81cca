import { clusterName, userName, withClient } from '../terminal/arguments.ts';
import { openHere, recreateHere } from '../terminal/local.ts';
import { progress } from '../terminal/output.ts';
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
