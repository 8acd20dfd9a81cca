import type { Command } from 'commander';
import { apiVerbs } from '../../../shared/contract/api.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { untilInterrupted, withClient } from '../../terminal/arguments.ts';
import { describeFleet, followFleet } from '../../terminal/fleet.ts';
import type { JsonOption } from '../../terminal/output.ts';
import { print } from '../../terminal/output.ts';

export async function run(id: string, options: JsonOption, command: Command): Promise<void> {
  const input = parseInput(apiVerbs.steerFleet.input, { id, action: command.name() }, 'BadRequest');
  const fleet = await withClient(async (client) => {
    const steered = await client.ask('steerFleet', input);
    return input.action === 'cancel' ? followFleet(client, steered, untilInterrupted()) : steered;
  });
  print(options, fleet, () => describeFleet(fleet));
}
