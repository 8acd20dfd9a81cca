import { Option } from 'commander';
import { withClient } from '../../../shared/client/with-client.ts';
import { apiVerbs } from '../../../shared/contract/api.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { userName } from '../../../shared/system/caller.ts';
import { attendFleet, countsIn, describeFleet, waveFlags } from '../../terminal/fleet.ts';
import { print, progress } from '../../terminal/output.ts';
import type { RollFlags } from '../../terminal/request.ts';
import {
  forceFlag,
  idleBoundFlag,
  nowFlag,
  reasonFlag,
  reversibleFlags,
  watchFlag,
} from '../../terminal/roll-flags.ts';
import { json, type Verb } from '../../terminal/verb.ts';

const counts = ['canary', 'waveSize', 'maxParallel', 'maxPerHost', 'failureBudget'];

async function run({
  json,
  detach,
  rollSoak,
  idleBound,
  watch,
  now,
  force,
  reversible,
  ...flags
}: RollFlags): Promise<void> {
  const numbers = countsIn(Object.fromEntries(counts.map((name) => [name, flags[name]])));
  const roll = { soak: rollSoak, idleBound, watch, now, force, reversible };
  const input = parseInput(
    apiVerbs.rollFleet.input,
    { id: newRollId(), requestedBy: userName(), ...flags, ...numbers, roll },
    'BadRequest',
  );
  const fleet = await withClient(async (client) => {
    const started = await client.ask('rollFleet', input, progress);
    return input.dryRun || detach ? started : attendFleet(client, started);
  });
  print(
    { json },
    fleet,
    () => (input.dryRun ? `Nothing was started. This would be:\n` : '') + describeFleet(fleet),
  );
  if (fleet.outcome && fleet.outcome !== 'succeeded') process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'roll the clusters that a selector matches: a canary, then waves',
  description:
    'Rolls every cluster whose labels match a selector: first the canaries, and then the rest in waves. It follows the fleet roll to its end. Ctrl-C ends only the wait.',
  flags: [
    new Option(
      '-l, --selector <labels>',
      'Which clusters to roll, by their labels, such as env=prod,tier!=edge.',
    ).makeOptionMandatory(),
    new Option(
      '--to <version...>',
      'The target versions, one for each minor and distribution: v1.37.3, or 1.36=v1.37.3 for the clusters that run 1.36. A minor such as 1.37 means its newest patch.',
    ).makeOptionMandatory(),
    new Option('--allow-minor', 'Let a cluster go to the next minor.'),
    new Option(
      '--canary <count>',
      'How many clusters go first. If one of them fails, the fleet roll halts, whatever its budget. The default is 1.',
    ),
    ...waveFlags,
    new Option('--roll-soak <duration>', "Each roll's own soak. Unlike --soak, it rolls a bad cluster back."),
    idleBoundFlag,
    watchFlag,
    forceFlag,
    nowFlag,
    ...reversibleFlags,
    new Option(
      '--id <id>',
      "The fleet roll's id. The same command again follows that fleet roll, or prints its report. With other flags it is refused.",
    ),
    reasonFlag,
    new Option('--dry-run', 'Show the waves, and start nothing.'),
    new Option('-d, --detach', 'Return once the fleet roll has been stored, instead of following it.'),
    json,
  ],
  examples: ['-l env=prod --to v1.36.8 --dry-run', '-l env=prod --to v1.37.3 --allow-minor --id spring'],
  run,
};
