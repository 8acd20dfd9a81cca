import { endAs } from '../moves.ts';
import { operationIn } from '../state.ts';
import { step } from '../step.ts';

/** A link's roll is one command, under the same claim as a cluster's, so the two never overlap. */
export const rollLink = step('rollLink', 'placing', ['slot-placer', 'rollLink'], {
  ask(roll, permit, { bounds }) {
    const { service, dumbpipe } = operationIn(roll, 'link');
    return { input: { ...permit, service, dumbpipe }, timeoutMs: bounds.gate + bounds.wait, bound: 'wait' };
  },
  done: (roll, ending, world) => endAs(roll, ending, undefined, world),
});
