import { askAgain, endAs, finish } from '../moves.ts';
import { step } from '../step.ts';

export const abort = step('abort', 'aborting', ['slot-placer', 'abort'], {
  ask: ({ position: { failure, placed } }, permit, { bounds }) => ({
    input: { ...permit, failure },
    timeoutMs: bounds.wait,
    bound: 'wait',
    patienceMs: placed ? undefined : 0,
  }),
  done: (roll, ending, world) => endAs(roll, ending, roll.position.baseline, world),
  failed(roll, failure, world) {
    const { placed, deadline, failure: cause } = roll.position;
    // A claim that is left on the host gives way to the next one.
    if (!placed) return finish(roll, 'refused', cause, world);
    return askAgain(
      roll,
      deadline,
      { code: cause.code, message: `${cause.message}; undoing the roll: ${failure.message}` },
      world,
    );
  },
});
