import { forHost } from '../../../../shared/contract/request.ts';
import { endAs } from '../moves.ts';
import { step } from '../step.ts';

/** A link's roll is one command, under the same claim as a cluster's, so the two never overlap. */
export const rollLink = step('rollLink', 'placing', ['slot-placer', 'rollLink'], {
  ask: ({ request }, permit, { bounds }) => ({
    input: { ...permit, request: forHost(request) },
    timeoutMs: bounds.gate + bounds.wait,
    bound: 'wait',
  }),
  done: (roll, ending, world) => endAs(roll, ending, undefined, world),
});
