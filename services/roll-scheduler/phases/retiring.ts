import { askAgain, endAs } from '../machine/moves.ts';
import { step } from '../machine/step.ts';

/** One command: the host journals the handover, and finishes it alone if need be. */
export const retire = step('retire', 'retiring', ['slot-placer', 'retire'], {
  ask: (_, ticket, { bounds }) => ({ input: ticket, timeoutMs: bounds.wait, bound: 'wait' }),
  done: (roll, ending, world) => endAs(roll, ending, roll.position.baseline, world),
  failed: (roll, failure, world) => askAgain(roll, roll.position.deadline, failure, world),
});
