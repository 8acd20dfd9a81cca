import type { SlotChange } from '../../../../shared/contract/operation.ts';
import { isUrgent, optionsOf } from '../../../../shared/contract/operation.ts';
import { findingsOf } from '../../../../shared/contract/plan.ts';
import { clusterChecks, endpointProblem, objections, refusalBy, versionProblem } from '../checks/checks.ts';
import { targetNotices } from '../checks/notices.ts';
import { kubeletSkew } from '../checks/skew.ts';
import { hostRollId } from '../legs.ts';
import { abort, moveTo } from '../moves.ts';
import { operationIn } from '../state.ts';
import { step } from '../step.ts';
import { afterIdling, startIdling } from './idling.ts';

/** How long an urgent roll waits to see whether the cluster answers. */
const lookMs = { repair: 3000, rollback: 10_000 };

/** A host does not store a file's `hosts`. */
export function forOneHost(change: SlotChange): SlotChange {
  if (change.kind !== 'upgrade' || !change.file) return change;
  const { hosts: _, ...spec } = change.file.spec;
  return { ...change, file: { ...change.file, spec } };
}

export const plan = step('plan', 'checking', ['slot-placer', 'plan'], {
  ask(roll, permit, { bounds }) {
    const change = operationIn(roll, 'upgrade', 'rollback', 'finalize', 'rotate', 'match');
    const undoes = roll.reverting && hostRollId({ ...roll, turn: (roll.turn ?? 1) - 1 });
    const operation = change.kind === 'rollback' && undoes ? { ...change, undoes } : forOneHost(change);
    return { input: { ...permit, operation }, timeoutMs: bounds.fetch, bound: 'fetch' };
  },
  done(planning, plan, world) {
    const roll = moveTo(planning, { step: 'inspect', plan }, findingsOf(plan));
    const blocking = plan.checks?.filter(({ level }) => level === 'blocking') ?? [];
    const refusal = versionProblem(roll.operation, plan) ?? refusalBy(roll.operation, blocking);
    if (refusal) return abort(roll, refusal, world);
    const notices = targetNotices(plan, world.now).filter(({ level }) => level === 'notice');
    return { ...roll, reason: notices.map(({ message }) => `warning: ${message}`).join('; ') || undefined };
  },
});

export const inspect = step('inspect', 'checking', ['tenant-watcher', 'inspect'], {
  ask: ({ operation }, permit, { bounds }) => ({
    input: permit,
    timeoutMs: isUrgent(operation)
      ? lookMs[optionsOf(operation).repair ? 'repair' : 'rollback']
      : bounds.gate,
    bound: isUrgent(operation) ? undefined : 'gate',
  }),
  done(inspecting, inspection, world) {
    const {
      operation,
      position: { plan },
    } = inspecting;
    const roll = {
      ...moveTo(inspecting, inspecting.position, { nodes: inspection.nodes }),
      errorRate: inspection.errorRate,
    };
    const refusal =
      kubeletSkew(plan, inspection.kubelets) ??
      (isUrgent(operation) ? undefined : endpointProblem(inspection));
    if (refusal) return abort(roll, refusal, world);

    const checks = [...(plan.checks ?? []), ...clusterChecks(plan, inspection)];
    const objection = refusalBy(operation, checks);
    if (objection) return abort(roll, objection, world);
    const forced = objections(operation, checks);
    return startIdling(forced.length > 0 ? moveTo(roll, roll.position, { forced }) : roll, plan, world);
  },
  // An urgent roll checks the kubelets if it can, and goes on if the cluster cannot say.
  failed: (roll, failure, world) =>
    isUrgent(roll.operation) ? afterIdling(roll, roll.position.plan, world) : abort(roll, failure, world),
});
