import { durationMs, formatDuration } from '../../../../shared/contract/duration.ts';
import { optionsOf } from '../../../../shared/contract/operation.ts';
import type { Findings } from '../../../../shared/contract/report.ts';
import { withBound } from '../../../../shared/host/bounds.ts';
import type { Failure } from '../../../../shared/system/errors.ts';
import { timestamp } from '../../../../shared/system/time.ts';
import { abort, moveTo, withWarnings } from '../moves.ts';
import type { Roll, RollAt } from '../state.ts';
import { step, type World } from '../step.ts';
import { towardsCommit } from './canary.ts';

type Paused = RollAt<'paused' | 'checkOld'>;

const lookMs = 2000;

export function afterProving(roll: Roll, proven: Findings, world: World): Roll {
  const found = withWarnings(roll, proven);
  return optionsOf(roll.operation).pause
    ? moveTo(roll, { step: 'offer' }, found)
    : towardsCommit(roll, found, world);
}

const pausedFor = ({ position }: Paused, { now }: World): Findings => ({
  pausedForSeconds: (now - position.since) / 1000,
});

export function promote(roll: Paused, world: World): Roll {
  return towardsCommit(roll, pausedFor(roll, world), world);
}

export function abortPause(roll: Paused, failure: Failure, world: World): Roll {
  return abort(moveTo(roll, roll.position, pausedFor(roll, world)), failure, world);
}

function keepPausing(roll: Paused, next: 'paused' | 'checkOld', world: World): Roll {
  const { since, deadline } = roll.position;
  if (world.now >= deadline) {
    const late = `nobody promoted the roll within ${formatDuration(deadline - since)}`;
    const message = optionsOf(roll.operation).pauseBound
      ? `${late} (limited by --pause-bound)`
      : withBound(late, 'pause');
    return abortPause(roll, { code: 'Timeout', message }, world);
  }
  const reason = `slot ${roll.findings.to} is ${optionsOf(roll.operation).repair ? 'ready' : 'proven'}. \`baton promote ${roll.cluster}\` goes on; \`baton abort ${roll.cluster}\` goes back, as the roll does by itself at ${timestamp(deadline)}`;
  return { ...roll, position: { ...roll.position, step: next }, reason };
}

/** The pause is announced only once its kubeconfig exists. */
export const offer = step('offer', 'placing', ['slot-placer', 'keepPaused'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.gate, bound: 'gate' }),
  done(roll, { kubeconfig }, world) {
    const { pauseBound } = optionsOf(roll.operation);
    const deadline = world.now + (pauseBound ? durationMs(pauseBound) : world.bounds.pause);
    const position = { step: 'paused', since: world.now, deadline, kubeconfig } as const;
    return keepPausing(
      { ...roll, position, findings: { ...roll.findings, greenReadyAt: timestamp(world.now) } },
      'paused',
      world,
    );
  },
});

export const paused = step('paused', 'paused', ['slot-placer', 'keepPaused'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.gate, bound: 'gate', delayMs: lookMs }),
  done: (roll, _, world) =>
    keepPausing(roll, optionsOf(roll.operation).repair ? 'paused' : 'checkOld', world),
  failed: abortPause,
});

export const checkOld = step('checkOld', 'paused', ['tenant-watcher', 'checkWatches'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.gate, bound: 'gate', delayMs: 0 }),
  done: (roll, _, world) => keepPausing(roll, 'paused', world),
  failed: abortPause,
});
