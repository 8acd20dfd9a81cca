import { finish, withWarnings } from '../moves.ts';
import { step } from '../step.ts';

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
  // The roll is over either way. What was not seen is reported as unseen, not as healthy.
  failed: (roll, failure, world) =>
    finish(
      roll,
      'succeeded',
      undefined,
      world,
      withWarnings(roll, {
        blindSeconds: Math.max(0, world.now - Date.parse(roll.position.baseline.at)) / 1000,
        warnings: [`the cluster was not watched: ${failure.message}`],
      }),
    ),
});
