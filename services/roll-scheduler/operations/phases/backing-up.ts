import { moveTo } from '../moves.ts';
import { step } from '../step.ts';

/** The backup comes first, since a new minor writes to the store as it starts, long before any switch. */
export const backUp = step('backUp', 'backingUp', ['slot-placer', 'backUp'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.backup, bound: 'backup' }),
  done: (roll, found) => moveTo(roll, { step: 'place' }, found),
});
