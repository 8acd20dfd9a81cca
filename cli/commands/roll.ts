import { clusterName, withClient } from '../terminal/arguments.ts';
import { clusterHint } from '../terminal/cluster-names.ts';
import { progress } from '../terminal/output.ts';
import type { RollFlags } from '../terminal/request.ts';
import { attend, requestFrom } from '../terminal/request.ts';

export async function run(name: string, flags: RollFlags): Promise<void> {
  const cluster = clusterName(name);
  const request = requestFrom(flags);
  const { id } = request;
  await withClient(async (client) => {
    if (flags.id && (await client.attach(cluster, request))) {
      progress(`${cluster} already has a roll ${id}, so no new one is started`);
      await attend(client, cluster, id, flags);
      return;
    }
    // A request that is left in the stream would surprise whoever starts the scheduler next.
    const clusters = await client.ask('list', {});
    await client.request(cluster, request);
    progress(`roll ${id} of ${cluster}`);
    const report = await attend(client, cluster, id, flags);
    const hint = report?.errorCode === 'UnknownCluster' && clusterHint(cluster, clusters);
    if (hint) progress(hint);
  });
}
