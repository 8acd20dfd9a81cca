import { Option } from 'commander';
import { describeLeftover } from '../../shared/client/standing.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { userName } from '../../shared/system/caller.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { confirm } from '../terminal/confirm.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(
  name: string,
  options: JsonOption & { purge?: boolean; yes?: boolean; host?: string },
): Promise<void> {
  const cluster = clusterName(name);
  const { purge = false, host } = options;
  if (host !== undefined && !purge) throw new BatonError('BadRequest', '--host goes only with --purge');
  const what = host === undefined ? cluster : `${cluster} on host ${host}`;
  await withClient(async (client) => {
    if (purge && !options.yes) await confirm(cluster, `This removes the data, keys and backups of ${what}.`);
    const { stored = [] } = await client.ask('delete', {
      cluster,
      requestedBy: userName(),
      purge: host === undefined ? purge : { host },
    });
    for (const each of stored) progress(`Still stored: ${describeLeftover(each)}`);
  });
  print(options, { name: cluster, purged: purge }, () =>
    purge
      ? `${what} was deleted with its data`
      : `${cluster} was stopped. Its data is kept: \`baton apply\` starts it again, and \`baton delete ${cluster} --purge\` removes it`,
  );
}

export const verb: Verb = {
  summary: 'stop a cluster',
  description:
    'Stops a cluster. Its data is kept unless you pass --purge, and `baton apply` starts it again.',
  arguments: [clusterArgument],
  flags: [
    new Option(
      '--purge',
      'Also remove its data, keys and backups, after asking. A database of your own is never removed.',
    ),
    new Option('--host <name>', 'With --purge: remove only what this host stores under that name.'),
    new Option('-y, --yes', 'Do not ask before a purge. Without a terminal, a purge needs this flag.'),
    json,
  ],
  examples: ['staging', 'staging --purge', 'prod --purge --host north'],
  run,
};
