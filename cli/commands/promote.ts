import { withClient } from '../../shared/client/with-client.ts';
import { userName } from '../../shared/system/caller.ts';
import { clusterName } from '../terminal/arguments.ts';
import type { JsonOption } from '../terminal/output.ts';
import { attend } from '../terminal/request.ts';
import { whichFlag } from '../terminal/roll-flags.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, options: JsonOption & { id?: string }): Promise<void> {
  const cluster = clusterName(name);
  await withClient(async (client) => {
    const { roll } = await client.ask('status', { cluster });
    const { id } = await client.ask('promote', {
      cluster,
      id: options.id ?? roll?.id,
      requestedBy: userName(),
    });
    await attend(client, cluster, id, options, roll?.until);
  });
}

export const verb: Verb = {
  summary: 'let a paused, soaking or waiting roll go on',
  description:
    'Lets a roll go on that is paused, soaking, or waiting for a window or for pods, and follows it to its report.',
  arguments: [clusterArgument],
  flags: [whichFlag, json],
  examples: ['prod'],
  run,
};
