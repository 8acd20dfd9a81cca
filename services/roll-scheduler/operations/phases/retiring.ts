import { askAgain, endAs } from '../moves.ts';
import { step } from '../step.ts';

/** One command: the host journals the handover, and finishes it alone if need be. */
export const retire = step('retire', 'retiring', ['slot-placer', 'retire'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.wait, bound: 'wait' }),
  done: (roll, ending, world) => endAs(roll, ending, roll.position.baseline, world),
  failed: (roll, failure, world) => askAgain(roll, roll.position.deadline, failure, world),
});
