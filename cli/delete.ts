import { createInterface } from 'node:readline/promises';
import { BatonError } from '../shared/errors.ts';
import { clusterName, withClient } from './context.ts';
import { type JsonOption, print } from './output.ts';

async function confirmPurge(cluster: string): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(
    `This removes the data, keys and backups of ${cluster}. Type its name to go on: `,
  );
  terminal.close();
  if (answer.trim() !== cluster) throw new BatonError('Cancelled', 'nothing was deleted');
}

export async function run(
  name: string,
  options: JsonOption & { purge?: boolean; yes?: boolean },
): Promise<void> {
  const cluster = clusterName(name);
  const { purge = false } = options;
  await withClient(async (client) => {
    if (purge && !options.yes && process.stdin.isTTY) await confirmPurge(cluster);
    await client.ask('delete', { cluster, purge });
  });
  print(options, { name: cluster, purged: purge }, () =>
    purge
      ? `${cluster} was deleted with its data`
      : `${cluster} was stopped. Its data is kept: \`baton apply\` starts it again, and \`baton delete ${cluster} --purge\` removes it`,
  );
}
