import { apiVerbs } from '../../../shared/contract/api.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { withClient } from '../../terminal/arguments.ts';
import { describeFleet } from '../../terminal/fleet.ts';
import type { JsonOption } from '../../terminal/output.ts';
import { print } from '../../terminal/output.ts';

export async function run(id: string | undefined, options: JsonOption): Promise<void> {
  const input = parseInput(apiVerbs.fleets.input, { id }, 'BadRequest');
  const fleets = await withClient((client) => client.ask('fleets', input));
  print(
    options,
    id ? fleets[0] : fleets,
    () => fleets.map(describeFleet).join('\n\n') || 'No fleet is rolling.',
  );
}
