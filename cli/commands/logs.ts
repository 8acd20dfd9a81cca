import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { clusterName } from '../terminal/arguments.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(
  name: string,
  options: JsonOption & { member?: string; slot?: string; host?: string; lines: string },
): Promise<void> {
  const asked = { ...options, cluster: clusterName(name), lines: Number(options.lines) };
  const query = parseInput(apiVerbs.logs.input, asked, 'BadRequest');
  const logs = await withClient((client) => client.ask('logs', query));
  print(options, logs, () =>
    logs
      .map((log) => [`==> ${log.name}${log.slot ? ` (slot ${log.slot})` : ''} <==`, ...log.lines].join('\n'))
      .join('\n\n'),
  );
}

export const verb: Verb = {
  summary: "print the end of its members' logs",
  description:
    "Prints the end of the log of each of a cluster's members, which are the processes that make up its control plane.",
  arguments: [clusterArgument],
  flags: [
    new Option('--member <program>', 'Print the log of one member only, such as kube-apiserver.'),
    new Option('--slot <slot>', 'The slot to read: a or b. By default it is the active one.'),
    new Option(
      '--host <name>',
      'For a cluster with several hosts: the replica to read. By default it is one that serves.',
    ),
    new Option('-n, --lines <count>', 'How many lines of each log to print.').default('50'),
    json,
  ],
  examples: ['prod --member kube-apiserver -n 200'],
  run,
};
