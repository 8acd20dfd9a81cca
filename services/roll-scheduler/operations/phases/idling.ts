import { durationMs } from '../../../../shared/contract/duration.ts';
import type { Plan } from '../../../../shared/contract/host.ts';
import { heedsWindows, isUrgent, optionsOf } from '../../../../shared/contract/operation.ts';
import { needsBackup } from '../../../../shared/contract/plan.ts';
import type { Findings } from '../../../../shared/contract/report.ts';
import { isOpen } from '../../../../shared/contract/window.ts';
import { examplesOf } from '../../../../shared/contract/words.ts';
import { timestamp } from '../../../../shared/system/time.ts';
import { kubeletSkew } from '../checks/skew.ts';
import { abort, moveTo } from '../moves.ts';
import type { Roll, RollAt } from '../state.ts';
import { step, type World } from '../step.ts';

/** How long one command watches. Between two, the reason is brought up to date and a repair can go ahead. */
const watchMs = 5000;
const idleAtOnce: Findings = { idleSeconds: 0, idleDeferred: false };

export function afterIdling(roll: Roll, plan: Plan, world: World, found?: Findings): Roll {
  if (heedsWindows(roll.operation) && !isOpen(plan.windows, world.now))
    return abort(
      moveTo(roll, roll.position, found),
      { code: 'WindowClosed', message: 'the window closed before the roll could start' },
      world,
    );
  // All replicas have one store, which the first has backed up.
  const backsUp = needsBackup(plan) && roll.operation.kind !== 'match';
  return moveTo(roll, { step: backsUp ? 'backUp' : 'place' }, found);
}

export function startIdling(roll: Roll, plan: Plan, world: World): Roll {
  const { now, bounds } = world;
  const bound = optionsOf(roll.operation).idleBound ?? plan.idle?.bound;
  const boundMs = bound === undefined ? bounds.idle : durationMs(bound);
  if (isUrgent(roll.operation) || optionsOf(roll.operation).now || boundMs === 0)
    return afterIdling(roll, plan, world);
  if (roll.findings.nodes === 0) return afterIdling(roll, plan, world, idleAtOnce);
  return moveTo(roll, { step: 'awaitIdle', plan, since: now, deadline: now + boundMs, waited: false });
}

/** Ends a wait that has taken time. */
export function endIdling(roll: RollAt<'awaitIdle'>, { now }: World, found: Findings): Roll {
  const { plan, since } = roll.position;
  return moveTo(roll, { step: 'inspectAgain', plan }, { idleSeconds: (now - since) / 1000, ...found });
}

function keepIdling(roll: RollAt<'awaitIdle'>, why: string, world: World): Roll {
  const { deadline } = roll.position;
  if (world.now >= deadline) return endIdling(roll, world, { idleDeferred: true });
  const reason = `${why}. The roll goes on at ${timestamp(deadline)}; idleBound 0s (--idle-bound 0s) skips this wait, and \`baton promote ${roll.cluster}\` ends it`;
  return { ...roll, position: { ...roll.position, waited: true }, reason };
}

export const awaitIdle = step('awaitIdle', 'idling', ['tenant-watcher', 'awaitIdle'], {
  ask({ position: { plan, deadline, waited } }, permit, { now, bounds }) {
    const waitMs = waited ? Math.max(0, Math.min(watchMs, deadline - now)) : 0;
    return {
      input: { ...permit, selector: plan.idle?.selector, waitMs },
      timeoutMs: waitMs + bounds.gate,
      bound: 'gate',
    };
  },
  done(roll, { working, examples }, world) {
    const { plan, waited } = roll.position;
    if (working > 0) return keepIdling(roll, `pods are working: ${examplesOf(examples, working)}`, world);
    if (!waited) return afterIdling(roll, plan, world, idleAtOnce);
    return endIdling(roll, world, { idleDeferred: false });
  },
  failed: (roll, failure, world) =>
    failure.code === 'BadSpec' ? abort(roll, failure, world) : keepIdling(roll, failure.message, world),
});

/** A node may have joined during the wait, and the windows may have been changed. */
export const inspectAgain = step('inspectAgain', 'idling', ['tenant-watcher', 'inspect'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.gate, bound: 'gate' }),
  done(roll, { kubelets, nodes, windows }, world) {
    const plan = { ...roll.position.plan, windows };
    const refusal = kubeletSkew(plan, kubelets);
    return refusal ? abort(roll, refusal, world) : afterIdling(roll, plan, world, { nodes });
  },
});
