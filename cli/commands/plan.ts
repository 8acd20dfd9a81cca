import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import type { Forecast } from '../../shared/contract/check.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { clusterName } from '../terminal/arguments.ts';
import { nodesTable } from '../terminal/nodes.ts';
import { print, progress, table } from '../terminal/output.ts';
import type { RollFlags } from '../terminal/request.ts';
import { careFlags, targetFlags } from '../terminal/roll-flags.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

function describe({ cluster, fromVersion, toVersion, steps, checks, nodes = [], allowed }: Forecast): string {
  const needsForce = checks.every(({ level }) => level !== 'blocking');
  return [
    `${cluster}: ${fromVersion} -> ${toVersion}`,
    steps.map((step, index) => `  ${index + 1}. ${step}`).join('\n'),
    table([['CHECK', 'RESULT', ''], ...checks.map(({ name, level, message }) => [name, level, message])]),
    ...(nodes.length > 0 ? [nodesTable(nodes)] : []),
    allowed
      ? 'The roll would go ahead.'
      : `The roll would be refused${needsForce ? ', unless it has --force' : ''}.`,
  ].join('\n\n');
}

async function run(name: string, { json, to, ...flags }: RollFlags): Promise<void> {
  const input = parseInput(
    apiVerbs.plan.input,
    { ...flags, cluster: clusterName(name), version: to },
    'BadRequest',
  );
  const forecast = await withClient((client) => client.ask('plan', input, progress));
  print({ json }, forecast, () => describe(forecast));
  if (!forecast.allowed) process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'show what a roll would do, and how its checks stand',
  description:
    'Shows the steps that a roll with these flags would take, and the result of each check. It starts no roll, and exits with 1 if the roll would be refused.',
  arguments: [clusterArgument],
  flags: [
    ...targetFlags,
    ...careFlags,
    new Option('--rollback', 'Plan a rollback instead of an upgrade.'),
    new Option('--finalize', 'Plan a finalize instead of an upgrade.'),
    json,
  ],
  examples: ['prod --to v1.37.3'],
  run,
};
