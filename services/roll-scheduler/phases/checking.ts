import type { Inspection } from '../../../shared/contract/host.ts';
import type { Failure } from '../../../shared/errors.ts';
import { abort, moveTo } from '../machine/moves.ts';
import { kubeletSkew, serverSkew } from '../machine/skew.ts';
import { step } from '../machine/step.ts';
import { afterIdling, startIdling } from './idling.ts';

export const plan = step('plan', 'checking', ['slot-placer', 'plan'], {
  ask: ({ request, spec }, ticket, { bounds }) => ({
    input: { ...ticket, request, spec },
    timeoutMs: bounds.fetch,
  }),
  done(planning, plan, world) {
    const { from, to, fromVersion, toVersion, digests } = plan;
    const roll = moveTo(planning, { step: 'inspect', plan }, { from, to, fromVersion, toVersion, digests });
    const { expectVersion } = roll.request;
    const refusal: Failure | undefined =
      expectVersion && expectVersion !== fromVersion
        ? {
            code: 'UnexpectedVersion',
            message: `the request expects ${expectVersion}, and the cluster runs ${fromVersion}`,
          }
        : serverSkew(plan);
    return refusal ? abort(roll, refusal, world) : roll;
  },
});

function endpointProblem({ advertised, endpoints }: Inspection): Failure | undefined {
  if (endpoints.join() === advertised) return undefined;
  return {
    code: 'EndpointMismatch',
    message: `the kubernetes EndpointSlice holds [${endpoints.join(', ')}], not ${advertised}: find what else writes it`,
  };
}

const repairLookMs = 3000;

export const inspect = step('inspect', 'checking', ['tenant-watcher', 'inspect'], {
  ask: ({ request }, ticket, { bounds }) => ({
    input: ticket,
    timeoutMs: request.repair ? repairLookMs : bounds.gate,
  }),
  done(inspecting, inspection, world) {
    const { plan } = inspecting.position;
    const roll = moveTo(inspecting, inspecting.position, { nodes: inspection.nodes });
    const refusal =
      kubeletSkew(plan, inspection.kubelets) ??
      (roll.request.repair ? undefined : endpointProblem(inspection));
    return refusal ? abort(roll, refusal, world) : startIdling(roll, plan, world);
  },
  // A repair checks the kubelets if it can, and goes on if the cluster cannot say.
  failed: (roll, failure, world) =>
    roll.request.repair ? afterIdling(roll, roll.position.plan) : abort(roll, failure, world),
});
