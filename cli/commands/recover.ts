import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { userName } from '../../shared/system/caller.ts';
import { clusterName } from '../terminal/arguments.ts';
import { openHere, recreateHere } from '../terminal/local.ts';
import { progress } from '../terminal/output.ts';
import { revivalFlags } from '../terminal/roll-flags.ts';
import { clusterArgument, type Verb } from '../terminal/verb.ts';
import { printRecreated, type RevivalFlags, revivalFrom } from './restore.ts';

async function run(name: string, flags: RevivalFlags & { from: string }): Promise<void> {
  const cluster = clusterName(name);
  const input = revivalFrom(cluster, flags.from, flags);
  const made = flags.local
    ? await recreateHere(await openHere(), { ...input, withData: false })
    : await withClient((client) => client.ask('recover', { ...input, requestedBy: userName() }, progress));
  printRecreated(flags, cluster, made);
}

export const verb: Verb = {
  summary: "bring up a dead host's cluster on another, on your live Postgres",
  description:
    'Brings up the cluster of a dead host on another host. The data stays in your own Postgres, so no write is lost: only the keys, the settings and the vault come from the backup.',
  arguments: [clusterArgument],
  flags: [
    new Option(
      '--from <backup>',
      'The backup that has the keys and settings: its name, or its directory on the new host.',
    ).makeOptionMandatory(),
    new Option('--force', 'Go on although something still writes to the database.'),
    ...revivalFlags,
  ],
  examples: ['prod --from /mnt/backups/prod --host south'],
  run,
};
