import { forHost } from '../../../shared/contract/request.ts';
import { endAs } from '../machine/moves.ts';
import { step } from '../machine/step.ts';

/** A link's roll is one command, under the same claim as a cluster's, so the two never overlap. */
export const rollLink = step('rollLink', 'placing', ['slot-placer', 'rollLink'], {
  ask: ({ request }, ticket, { bounds }) => ({
    input: { ...ticket, request: forHost(request) },
    timeoutMs: bounds.gate + bounds.wait,
    bound: 'wait',
  }),
  done: (roll, ending, world) => endAs(roll, ending, undefined, world),
});
