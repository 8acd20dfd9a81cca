import { secondsBetween } from '../../../shared/time.ts';
import { moveTo } from '../machine/moves.ts';
import { step } from '../machine/step.ts';

/** The host bounds each gate itself, with a better message than a deadline gives. This is only a backstop. */
const placeTimeoutMs = 3.6e6;

export const place = step('place', 'placing', ['slot-placer', 'place'], {
  ask: (_, ticket) => ({ input: ticket, timeoutMs: placeTimeoutMs }),
  // Proving compares the new slot with the old, which a repair cannot count on.
  done: (roll, found) => moveTo(roll, { step: roll.request.repair ? 'observe' : 'prove' }, found),
});

export const prove = step('prove', 'placing', ['tenant-watcher', 'prove'], {
  ask: (_, ticket, { bounds }) => ({ input: ticket, timeoutMs: bounds.gate }),
  done: (roll, found) => moveTo(roll, { step: 'observe' }, found),
});

export const observe = step('observe', 'placing', ['tenant-watcher', 'observe'], {
  ask: (_, ticket, { bounds }) => ({ input: ticket, timeoutMs: bounds.gate }),
  done(roll, baseline) {
    const startToReadySeconds = secondsBetween(roll.findings.startedAt ?? baseline.at, baseline.at);
    return moveTo(roll, { step: 'commit', baseline }, { greenReadyAt: baseline.at, startToReadySeconds });
  },
});
