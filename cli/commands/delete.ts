import { describeLeftover } from '../../shared/client/standing.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName, userName, withClient } from '../terminal/arguments.ts';
import { confirm } from '../terminal/confirm.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';

export async function run(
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
