import { Argument } from 'commander';
import { withClient } from '../../../shared/client/with-client.ts';
import { apiVerbs } from '../../../shared/contract/api.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { describeFleet } from '../../terminal/fleet.ts';
import { type JsonOption, print } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';

async function run(id: string | undefined, options: JsonOption): Promise<void> {
  const input = parseInput(apiVerbs.fleets.input, { id }, 'BadRequest');
  const fleets = await withClient((client) => client.ask('fleets', input));
  print(
    options,
    id ? fleets[0] : fleets,
    () => fleets.map(describeFleet).join('\n\n') || 'No fleet is rolling.',
  );
}

export const verb: Verb = {
  summary: 'show one fleet roll, or all that are under way',
  description: 'Shows a fleet roll, with the wave and the state of each of its clusters.',
  arguments: [new Argument('[id]', "A fleet roll's id. Without it, all that are under way are shown.")],
  flags: [json],
  examples: ['', 'spring'],
  run,
};
