import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { clusterName } from '../terminal/arguments.ts';
import { clusterHint } from '../terminal/cluster-names.ts';
import { progress } from '../terminal/output.ts';
import { attend, type RollFlags, requestFrom } from '../terminal/request.ts';
import { careFlags, requestFlags, targetFlags } from '../terminal/roll-flags.ts';
import { clusterArgument, type Verb } from '../terminal/verb.ts';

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

export const verb: Verb = {
  summary: 'roll a cluster, and show its progress and its report',
  description:
    'Starts a new control plane beside the one that serves, proves it, and switches the clients over. It shows the progress and then the report. Without a target it restarts the cluster on the same programs. Ctrl-C ends only the wait, and the roll goes on.',
  arguments: [clusterArgument],
  flags: [
    ...targetFlags,
    ...careFlags,
    ...requestFlags,
    new Option(
      '--dumbpipe <path>',
      "For a link's roll: the dumbpipe program to use, as a path on the cluster's host.",
    ),
    new Option(
      '--kind <kind>',
      'What to roll: cluster or link. By default it is link with --service, and cluster without.',
    ),
    new Option('--service <link>', 'The link to roll: apiserver or openbao.'),
  ],
  examples: ['prod', 'prod --to v1.37.3 --reversible --soak 10m', 'prod --to v1.37.3 --pause'],
  run,
};
