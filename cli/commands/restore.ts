import type { Revival } from '../../shared/contract/api.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import type { Recreated } from '../../shared/contract/backup.ts';
import { newRollId, restoreInPlace } from '../../shared/contract/operation.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { findRecord } from '../../shared/host/record.ts';
import { BatonError, hasCode, messageOf } from '../../shared/system/errors.ts';
import { clusterName, userName, withClient } from '../terminal/arguments.ts';
import { confirm } from '../terminal/confirm.ts';
import { driveHere, openHere, recreateHere } from '../terminal/local.ts';
import type { JsonOption } from '../terminal/output.ts';
import { print, progress } from '../terminal/output.ts';
import { attend, printReport } from '../terminal/request.ts';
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
      ...(options.local
        ? [
            `If it ran on another host, tell the scheduler when NATS is back: baton recover ${name} --host HOST --from ${options.from ?? 'BACKUP'}`,
          ]
        : []),
    ].join('\n'),
  );
}

/** Not one that a restore took: to restore twice must not undo the first. */
async function newestBackup(cluster: string, local: boolean | undefined): Promise<string> {
  const newest = (await backupsOf(cluster, local)).findLast(({ cause }) => cause !== 'restore');
  if (!newest)
    throw new BatonError('UnknownBackup', `${cluster} has no backup on its host: name one with --from`);
  return newest.name;
}

export async function run(name: string, flags: RevivalFlags): Promise<void> {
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
