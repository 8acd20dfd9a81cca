import { apiVerbs } from '../../../shared/contract/api.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { untilInterrupted, userName, withClient } from '../../terminal/arguments.ts';
import { describeFleet, followFleet } from '../../terminal/fleet.ts';
import { print, progress } from '../../terminal/output.ts';
import type { RollFlags } from '../../terminal/request.ts';

const counts = ['canary', 'waveSize', 'maxParallel', 'maxPerHost', 'failureBudget'];

export async function run({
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
  const numbers = counts.flatMap((name) =>
    /^\d+$/.test(String(flags[name])) ? [[name, Number(flags[name])]] : [],
  );
  const roll = { soak: rollSoak, idleBound, watch, now, force, reversible };
  const input = parseInput(
    apiVerbs.rollFleet.input,
    { id: newRollId(), requestedBy: userName(), ...flags, ...Object.fromEntries(numbers), roll },
    'BadRequest',
  );
  const fleet = await withClient(async (client) => {
    const started = await client.ask('rollFleet', input);
    if (input.dryRun || detach) return started;
    progress(`fleet roll ${input.id}`);
    const signal = untilInterrupted();
    return followFleet(client, started, signal).catch((error) => {
      throw signal.aborted
        ? new BatonError(
            'Cancelled',
            `the fleet's roll goes on: see \`baton fleet status ${input.id}\`, or run \`baton fleet cancel ${input.id}\``,
          )
        : error;
    });
  });
  print(
    { json },
    fleet,
    () => (input.dryRun ? `Nothing was started. This would be:\n` : '') + describeFleet(fleet),
  );
  if (fleet.outcome && fleet.outcome !== 'succeeded') process.exitCode = 1;
}
