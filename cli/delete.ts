import { confirm } from './ask.ts';
import { clusterName, withClient } from './context.ts';
import { type JsonOption, print } from './output.ts';

export async function run(
  name: string,
  options: JsonOption & { purge?: boolean; yes?: boolean },
): Promise<void> {
  const cluster = clusterName(name);
  const { purge = false } = options;
  await withClient(async (client) => {
    if (purge && !options.yes)
      await confirm(cluster, `This removes the data, keys and backups of ${cluster}.`);
    await client.ask('delete', { cluster, purge });
  });
  print(options, { name: cluster, purged: purge }, () =>
    purge
      ? `${cluster} was deleted with its data`
      : `${cluster} was stopped. Its data is kept: \`baton apply\` starts it again, and \`baton delete ${cluster} --purge\` removes it`,
  );
}
