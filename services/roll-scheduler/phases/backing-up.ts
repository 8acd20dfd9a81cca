import { moveTo } from '../machine/moves.ts';
import { step } from '../machine/step.ts';

/** A new minor writes to the store as it starts, long before any switch. */
export const backUp = step('backUp', 'backingUp', ['slot-placer', 'backUp'], {
  ask: (_, ticket, { bounds }) => ({ input: ticket, timeoutMs: bounds.backup, bound: 'backup' }),
  done: (roll, found) => moveTo(roll, { step: 'place' }, found),
});
