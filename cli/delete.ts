import { BatonError } from '../shared/errors.ts';
import { confirmedByName } from './ask.ts';
import { clusterName, withClient } from './context.ts';
import { type JsonOption, print } from './output.ts';

export async function run(
  name: string,
  options: JsonOption & { purge?: boolean; yes?: boolean },
): Promise<void> {
  const cluster = clusterName(name);
  const { purge = false } = options;
  await withClient(async (client) => {
    const warning = `This removes the data, keys and backups of ${cluster}.`;
    if (purge && !options.yes && process.stdin.isTTY && !(await confirmedByName(cluster, warning)))
      throw new BatonError('Cancelled', 'nothing was deleted');
    await client.ask('delete', { cluster, purge });
  });
  print(options, { name: cluster, purged: purge }, () =>
    purge
      ? `${cluster} was deleted with its data`
      : `${cluster} was stopped. Its data is kept: \`baton apply\` starts it again, and \`baton delete ${cluster} --purge\` removes it`,
  );
}
