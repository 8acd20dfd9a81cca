import { optionsOf } from '../../../../shared/contract/operation.ts';
import { secondsBetween } from '../../../../shared/system/time.ts';
import { moveTo } from '../moves.ts';
import type { Roll } from '../state.ts';
import { step } from '../step.ts';
import { afterProving } from './pausing.ts';

/** The host bounds each gate itself, with a better message than a deadline gives. This is only a backstop. */
const placeTimeoutMs = 3.6e6;

/** Proving compares the new slot with the old. A repair cannot count on that, and a rollback only if it has answered. */
function hasOldSlot({ operation, findings }: Roll): boolean {
  return !optionsOf(operation).repair && (operation.kind !== 'rollback' || findings.nodes !== undefined);
}

export const place = step('place', 'placing', ['slot-placer', 'place'], {
  ask: (_, permit) => ({ input: permit, timeoutMs: placeTimeoutMs }),

  done: (roll, found, world) =>
    hasOldSlot(roll) ? moveTo(roll, { step: 'prove' }, found) : afterProving(roll, found, world),
});

export const prove = step('prove', 'placing', ['tenant-watcher', 'prove'], {
  ask: ({ operation }, permit, { bounds }) => ({
    input: { ...permit, ...(optionsOf(operation).canary && { canary: true }) },
    timeoutMs: bounds.gate,
    bound: 'gate',
  }),
  done: afterProving,
});

export const observe = step('observe', 'placing', ['tenant-watcher', 'observe'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.gate, bound: 'gate' }),
  done(roll, baseline) {
    const { startedAt = baseline.at, greenReadyAt = baseline.at } = roll.findings;
    const startToReadySeconds = secondsBetween(startedAt, greenReadyAt);
    return moveTo(roll, { step: 'commit', baseline }, { greenReadyAt, startToReadySeconds });
  },
});
