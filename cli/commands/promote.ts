import { clusterName, userName, withClient } from '../terminal/arguments.ts';
import type { JsonOption } from '../terminal/output.ts';
import { attend } from '../terminal/request.ts';

export async function run(name: string, options: JsonOption & { id?: string }): Promise<void> {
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
