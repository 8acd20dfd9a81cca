import { apiVerbs } from '../../shared/contract/api.ts';
import type { Forecast } from '../../shared/contract/check.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { clusterName, withClient } from '../terminal/arguments.ts';
import { print, progress, table } from '../terminal/output.ts';
import type { RollFlags } from '../terminal/request.ts';

function describe({ cluster, fromVersion, toVersion, steps, checks, allowed }: Forecast): string {
  const needsForce = checks.every(({ level }) => level !== 'blocking');
  return [
    `${cluster}: ${fromVersion} -> ${toVersion}`,
    steps.map((step, index) => `  ${index + 1}. ${step}`).join('\n'),
    table([['CHECK', 'RESULT', ''], ...checks.map(({ name, level, message }) => [name, level, message])]),
    allowed
      ? 'The roll would go ahead.'
      : `The roll would be refused${needsForce ? ', unless it has --force' : ''}.`,
  ].join('\n\n');
}

export async function run(name: string, { json, to, ...flags }: RollFlags): Promise<void> {
  const input = parseInput(
    apiVerbs.plan.input,
    { ...flags, cluster: clusterName(name), version: to },
    'BadRequest',
  );
  const forecast = await withClient((client) => client.ask('plan', input, progress));
  print({ json }, forecast, () => describe(forecast));
  if (!forecast.allowed) process.exitCode = 1;
}
