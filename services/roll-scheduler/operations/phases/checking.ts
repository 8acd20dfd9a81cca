import { findingsOf } from '../../../../shared/contract/plan.ts';
import { forHost, isUrgent } from '../../../../shared/contract/request.ts';
import { clusterChecks, endpointProblem, objections, versionProblem } from '../checks/checks.ts';
import { targetNotices } from '../checks/notices.ts';
import { kubeletSkew } from '../checks/skew.ts';
import { hostRollId } from '../legs.ts';
import { abort, moveTo } from '../moves.ts';
import { step } from '../step.ts';
import { afterIdling, startIdling } from './idling.ts';

/** How long an urgent roll waits to see whether the cluster answers. */
const lookMs = { repair: 3000, rollback: 10_000 };

export const plan = step('plan', 'checking', ['slot-placer', 'plan'], {
  ask: (roll, permit, { bounds }) => ({
    input: {
      ...permit,
      request: forHost(roll.request),
      spec: roll.spec,
      undoes: roll.reverting && hostRollId({ ...roll, turn: (roll.turn ?? 1) - 1 }),
    },
    timeoutMs: bounds.fetch,
    bound: 'fetch',
  }),
  done(planning, plan, world) {
    const roll = moveTo(planning, { step: 'inspect', plan }, findingsOf(plan));
    const refusal = versionProblem(roll.request, plan);
    if (refusal) return abort(roll, refusal, world);
    const notices = targetNotices(plan, world.now).filter(({ level }) => level === 'notice');
    return { ...roll, reason: notices.map(({ message }) => `warning: ${message}`).join('; ') || undefined };
  },
});

export const inspect = step('inspect', 'checking', ['tenant-watcher', 'inspect'], {
  ask: ({ request }, permit, { bounds }) => ({
    input: permit,
    timeoutMs: isUrgent(request) ? lookMs[request.repair ? 'repair' : 'rollback'] : bounds.gate,
    bound: isUrgent(request) ? undefined : 'gate',
  }),
  done(inspecting, inspection, world) {
    const {
      request,
      position: { plan },
    } = inspecting;
    const roll = {
      ...moveTo(inspecting, inspecting.position, { nodes: inspection.nodes }),
      errorRate: inspection.errorRate,
    };
    const refusal =
      kubeletSkew(plan, inspection.kubelets) ?? (isUrgent(request) ? undefined : endpointProblem(inspection));
    if (refusal) return abort(roll, refusal, world);

    const forced = objections(request, [...(plan.checks ?? []), ...clusterChecks(plan, inspection)]);
    if (forced.length === 0) return startIdling(roll, plan, world);
    if (request.force) return startIdling(moveTo(roll, roll.position, { forced }), plan, world);
    const message = `${forced.map((each) => `${each.name}: ${each.message}`).join('. ')}. To roll all the same, pass --force`;
    return abort(roll, { code: 'CheckFailed', message }, world);
  },
  // An urgent roll checks the kubelets if it can, and goes on if the cluster cannot say.
  failed: (roll, failure, world) =>
    isUrgent(roll.request) ? afterIdling(roll, roll.position.plan, world) : abort(roll, failure, world),
});
