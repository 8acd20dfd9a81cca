import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import { newRollId } from '../../shared/contract/operation.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { userName } from '../../shared/system/caller.ts';
import { clusterName } from '../terminal/arguments.ts';
import { progress } from '../terminal/output.ts';
import type { RollFlags } from '../terminal/request.ts';
import { attend } from '../terminal/request.ts';
import { forceFlag } from '../terminal/roll-flags.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, { json, ...flags }: RollFlags): Promise<void> {
  const asker = { cluster: clusterName(name), id: newRollId(), requestedBy: userName() };
  const input = parseInput(apiVerbs.move.input, { ...asker, ...flags }, 'BadRequest');
  await withClient(async (client) => {
    const { hosts } = await client.ask('move', input, progress);
    const report = await attend(client, input.cluster, input.id, { json });
    if (report?.outcome === 'succeeded')
      progress(`If its file names a host, change that to \`hosts: [${hosts.join(', ')}]\``);
  });
}

export const verb: Verb = {
  summary: 'move a cluster, or one of its replicas, to another host while it serves',
  description:
    "Adds a replica on another host, waits until it has caught up, and removes the old one. The old host's front forwards its clients until `baton finalize`. A cluster on Baton's own Postgres changes to etcd for the move, and back. A move waits for no maintenance window.",
  arguments: [clusterArgument],
  flags: [
    new Option('--to <host>', 'The host to move to.').makeOptionMandatory(),
    new Option('--from <host>', 'For a cluster with several hosts: the host to leave.'),
    forceFlag,
    json,
  ],
  examples: ['prod --to south', 'prod --from north --to west'],
  run,
};
