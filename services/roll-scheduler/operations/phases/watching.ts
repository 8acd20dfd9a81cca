import type { Failure } from '../../../../shared/system/errors.ts';
import { finish, withWarnings } from '../moves.ts';
import type { Roll, RollAt } from '../state.ts';
import { step, type World } from '../step.ts';

/** The roll has succeeded all the same. What was not seen is reported as unseen, not as healthy. */
export function unwatched(roll: RollAt<'conclude'>, failure: Failure, world: World): Roll {
  const blindSeconds = Math.max(0, world.now - Date.parse(roll.position.baseline.at)) / 1000;
  const warnings = [`the cluster was not watched: ${failure.message}`];
  return finish(roll, 'succeeded', undefined, world, withWarnings(roll, { blindSeconds, warnings }));
}

export const conclude = step('conclude', 'watching', ['tenant-watcher', 'conclude'], {
  ask({ position: { baseline, holdersStoppedAt, deadline } }, permit, { now, bounds }) {
    const waitMs = Math.max(0, deadline - now);
    return {
      input: { ...permit, baseline, holdersStoppedAt, waitMs },
      timeoutMs: waitMs + bounds.gate,
      bound: 'gate',
    };
  },
  done: (roll, found, world) => finish(roll, 'succeeded', undefined, world, found),
  failed: unwatched,
});
