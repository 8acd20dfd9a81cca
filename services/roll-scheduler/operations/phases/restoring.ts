import { endAs } from '../moves.ts';
import { operationIn } from '../state.ts';
import { step } from '../step.ts';

/** One command: the host journals a restore, and finishes it alone if need be. */
export const restore = step('restore', 'restoring', ['slot-placer', 'restore'], {
  ask: (roll, permit, { bounds }) => ({
    input: { ...permit, ...operationIn(roll, 'restore').source },
    timeoutMs: bounds.fetch + 2 * bounds.backup + bounds.wait,
    bound: 'backup',
  }),
  done: (roll, ending, world) => endAs(roll, ending, undefined, world),
});
