import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs, type Revival } from '../../shared/contract/api.ts';
import type { Recreated } from '../../shared/contract/backup.ts';
import { newRollId, restoreInPlace } from '../../shared/contract/operation.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { findRecord } from '../../shared/host/record.ts';
import { userName } from '../../shared/system/caller.ts';
import { BatonError, hasCode, messageOf } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { confirm } from '../terminal/confirm.ts';
import { driveHere, openHere, recreateHere } from '../terminal/local.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { attend, printReport } from '../terminal/request.ts';
import { revivalFlags } from '../terminal/roll-flags.ts';
import { clusterArgument, type Verb } from '../terminal/verb.ts';
import { backupsOf } from './backups.ts';

export interface RevivalFlags extends JsonOption {
  from?: string;
  local?: boolean;
  yes?: boolean;
  abandonNewer?: boolean;
  to?: string;
  port?: string;
  host?: string;
}

/** The call's input, from flags that have its fields' names. */
export function revivalFrom(cluster: string, backup: string, flags: RevivalFlags): Revival {
  const { json, from, local, yes, abandonNewer, to, port, ...rest } = flags;
  if (local && flags.host)
    throw new BatonError('BadRequest', '--local works on this host, so it takes no --host');
  return parseInput(
    apiVerbs.recover.input,
    { ...rest, cluster, backup, version: to, port: port && /^\d+$/.test(port) ? Number(port) : port },
    'BadRequest',
  );
}

export function printRecreated(options: RevivalFlags, name: string, made: Recreated): void {
  print(options, { name, ...made }, () =>
    [
      `${name} serves ${made.version}, with the data of ${made.restored ?? 'its database'}`,
      ...(made.backup ? [`The state from before is in ${made.backup}`] : []),
      ...(made.warnings ?? []).map((warning) => `warning: ${warning}`),
      ...(options.local
        ? [
            `If it ran on another host, tell the scheduler when NATS is back: baton recover ${name} --host HOST --from ${options.from ?? 'BACKUP'}`,
          ]
        : []),
    ].join('\n'),
  );
}

/**
 * Skips the backups that a restore took of the state before it, so that a second restore does not undo the first.
 * A backup that followed a revocation may hold the very damage that is to be undone, so it is the last choice.
 */
async function newestBackup(cluster: string, local: boolean | undefined): Promise<string> {
  const usable = (await backupsOf(cluster, local)).filter(({ cause }) => cause !== 'restore');
  const newest = usable.findLast(({ cause }) => cause !== 'keys') ?? usable.at(-1);
  if (!newest)
    throw new BatonError('UnknownBackup', `${cluster} has no backup on its host: name one with --from`);
  return newest.name;
}

async function run(name: string, flags: RevivalFlags): Promise<void> {
  const cluster = clusterName(name);
  const input = revivalFrom(cluster, flags.from ?? (await newestBackup(cluster, flags.local)), flags);
  if (!flags.yes)
    await confirm(cluster, `This stops ${cluster}, and replaces its data with the backup ${input.backup}.`);
  const [id, requestedBy] = [newRollId(), userName()];

  if (flags.local) {
    const here = await openHere();
    if (findRecord(here.layout, cluster)?.state !== 'running')
      return printRecreated(flags, cluster, await recreateHere(here, { ...input, withData: true }));
    const { cluster: _, ...source } = input;
    return printReport(
      flags,
      await driveHere(here, cluster, restoreInPlace({ id, requestedBy }, cluster, source)),
    );
  }
  await withClient(async (client) => {
    const restore = (abandonNewer: boolean | undefined): Promise<{ recreated?: Recreated }> =>
      client.ask('restore', { ...input, id, requestedBy, abandonNewer }, progress);
    const { recreated } = await restore(flags.abandonNewer).catch(async (error) => {
      if (flags.yes || !hasCode(error, 'NewerData')) throw error;
      await confirm(
        cluster,
        `${messageOf(error)}.\nThis restores the older backup of ${cluster} all the same.`,
      );
      return restore(true);
    });
    await (recreated ? printRecreated(flags, cluster, recreated) : attend(client, cluster, id, flags));
  });
}

export const verb: Verb = {
  summary: "save a cluster's present state, and replace it with a backup's",
  description:
    'Stops a cluster, saves its present state as a backup, and replaces its data with that of another backup. It can also bring a cluster up on a new host. It asks first, and goes ahead of the queue.',
  arguments: [clusterArgument],
  flags: [
    new Option(
      '--from <backup>',
      "The backup's name, or its directory on the host. By default it is the newest that was not taken by a restore or for a change of keys.",
    ),
    new Option(
      '--force',
      'Go on although the present state cannot be saved, or something else writes to it.',
    ),
    new Option(
      '--abandon-newer',
      "Go on although the cluster's old host has newer data than the backup. Those writes stay on the old host.",
    ),
    new Option('-y, --yes', 'Do not ask for confirmation. Without a terminal, this flag is needed.'),
    ...revivalFlags,
  ],
  examples: ['prod', 'prod --from /mnt/backups/prod --key-file /root/age.key'],
  run,
};
