import type { Phase } from '../../../shared/contract/event.ts';
import type { Grant } from '../../../shared/contract/host.ts';
import { isLifeCycle } from '../../../shared/contract/operation.ts';
import type { Limits } from '../../../shared/host/bounds.ts';
import { type Failure, failureOf } from '../../../shared/system/errors.ts';
import { beginTour, growAfterCreate, leaveQueue, onSeveralHosts } from '../tour/begin.ts';
import { endTour, giveUp } from '../tour/ending.ts';
import { afterErrand, leaveSilentHost, lookAgain, tourCommand } from '../tour/machine.ts';
import { afterVisit, isVisiting } from '../tour/visits.ts';
import { afterLeg, hostRollId } from './legs.ts';
import { abort, askAgain, finish, withWarnings } from './moves.ts';
import { abort as abortStep } from './phases/aborting.ts';
import { backUp } from './phases/backing-up.ts';
import { canary } from './phases/canary.ts';
import { inspect, plan } from './phases/checking.ts';
import { commit, switchFront } from './phases/committing.ts';
import { compare, update } from './phases/comparing.ts';
import { awaitIdle, inspectAgain } from './phases/idling.ts';
import { create, deletion, recreate } from './phases/life-cycle.ts';
import { rollLink } from './phases/linking.ts';
import { checkOld, offer, paused } from './phases/pausing.ts';
import { observe, place, prove } from './phases/placing.ts';
import { restore } from './phases/restoring.ts';
import { retire } from './phases/retiring.ts';
import { soak } from './phases/soaking.ts';
import { claim, granted, probe } from './phases/waiting.ts';
import { conclude } from './phases/watching.ts';
import type { Roll, RollAt, StepName, Touring } from './state.ts';
import type { Command, Result, Step, World } from './step.ts';

type Active = Exclude<StepName, 'queued' | 'tour' | 'done'>;

const steps: { [Name in Active]: Step<Name> } = {
  create,
  recreate,
  delete: deletion,
  compare,
  update,
  probe,
  claim,
  rollLink,
  restore,
  plan,
  inspect,
  awaitIdle,
  inspectAgain,
  backUp,
  place,
  prove,
  offer,
  paused,
  checkOld,
  canary,
  observe,
  commit,
  switch: switchFront,
  retire,
  soak,
  conclude,
  abort: abortStep,
};

/** A state to persist, and the command to send once it is. A roll that is done has none. */
export interface Transition {
  roll: Roll;
  command?: Command;
}

const retryMs = 500;
const mostResumptions = 10;

function isActive(roll: Roll): roll is RollAt<Active> {
  return !['queued', 'tour', 'done'].includes(roll.position.step);
}

const isOnErrand = (roll: Roll): roll is RollAt<'tour'> & Touring =>
  roll.position.step === 'tour' && roll.tour !== undefined;

const stepOf = ({ position }: RollAt<Active>): Step<Active> => steps[position.step] as Step<Active>;

export function phaseOf(roll: Roll): Phase {
  if (isActive(roll)) return stepOf(roll).phase;
  if (isOnErrand(roll)) return roll.position.phase;
  return roll.position.step === 'done' ? 'done' : 'waiting';
}

/** After a takeover, or a refusal by the fence, the next command is a claim, whatever the step. */
const mustClaim = (roll: Roll): boolean =>
  roll.fence === undefined && phaseOf(roll) !== 'waiting' && !isLifeCycle(roll.operation);

function withCommand(roll: Roll, world: World): Transition {
  if (isOnErrand(roll)) return { roll, command: tourCommand(roll, world) };
  if (!isActive(roll)) return { roll };
  const { cluster, fence = 0 } = roll;
  const id = hostRollId(roll);
  const step = stepOf(roll);
  const asked = step.ask(roll, { cluster, id, fence }, world);
  const { input, timeoutMs, bound, delayMs = roll.reason ? retryMs : 0 } = asked;
  const patience: Pick<Limits, 'patienceMs' | 'patienceBound'> =
    asked.patienceMs === undefined
      ? { patienceMs: world.bounds.hostSilence, patienceBound: 'hostSilence' }
      : { patienceMs: asked.patienceMs, patienceBound: asked.patienceBound };
  const command: Command = mustClaim(roll)
    ? {
        service: 'slot-placer',
        verb: 'claim',
        input: { cluster, id, ...(roll.tour && { forReplica: true }) },
        delayMs: roll.reason ? retryMs : 0,
        timeoutMs: world.bounds.gate,
        bound: 'gate',
        ...patience,
      }
    : { service: step.service, verb: step.verb, input, delayMs, timeoutMs, bound, ...patience };
  return { roll, command };
}

/** Goes on from a state that has just been reached. The end of one roll on the host may be the start of the next. */
export function goOn(roll: Roll, world: World): Transition {
  const { position, agenda, tour } = roll;
  if (position.step === 'claim' && agenda) return goOn(beginTour(roll, agenda.stages, agenda.lineup), world);
  if (position.step !== 'done') return withCommand(roll, world);
  // Only a tour that waits in the queue is ended from outside.
  if (tour && !isVisiting(roll)) return { roll };
  if (tour) {
    const next = afterVisit({ ...roll, position, tour });
    return goOn(isVisiting(next) ? leaveQueue(next, world) : lookAgain(next), world);
  }
  const growing = growAfterCreate({ ...roll, position });
  if (growing) return goOn(growing, world);
  const next = afterLeg({ ...roll, position });
  return next.position.step === 'done' ? { roll: next } : goOn(leaveQueue(next, world), world);
}

/** As `goOn`, but a roll that is queued begins, and a tour that has just made its report is over. */
function moveOn(roll: Roll, before: Roll, world: World): Transition {
  if (before.tour && !roll.tour) return { roll };
  return goOn(roll.position.step === 'queued' ? leaveQueue(roll, world) : roll, world);
}

/** A roll that brings down each scheduler that takes it is ended: by its host if that works, and else without. */
function unlessFatal(roll: Roll, world: World): Roll {
  const { resumptions = 0, position } = roll;
  if (resumptions <= mostResumptions || position.step === 'done') return roll;
  const failure: Failure = {
    code: 'Internal',
    message: `${resumptions - 1} tries to go on with this roll failed or crashed: see roll-scheduler's log`,
  };
  if (roll.tour && (!isActive(roll) || phaseOf(roll) === 'waiting'))
    return endTour({ ...roll, tour: giveUp(roll.tour, failure) }, world);
  if (!isActive(roll) || phaseOf(roll) === 'waiting') return finish(roll, 'refused', failure, world);
  if (isLifeCycle(roll.operation)) return finish(roll, 'failed', failure, world);
  if (position.step === 'soak')
    return finish(
      roll,
      'succeeded',
      undefined,
      world,
      withWarnings(roll, { warnings: [`the soak was cut short: ${failure.message}`] }),
    );
  if (position.step === 'conclude') return after(roll, { ok: false, failure }, world);
  if (resumptions > 2 * mostResumptions) return askAgain(roll, 0, failure, world);
  return position.step === 'abort' ? roll : abort(roll, failure, world);
}

/** Where a scheduler that has just taken a roll begins. It never uses another's fence. */
export function resume(taken: Roll, world: World): Transition {
  if (taken.position.step === 'done') return { roll: taken };
  const roll = unlessFatal(taken, world);
  // What a tour has decided may no longer be safe.
  if (isOnErrand(roll)) return goOn(lookAgain(roll), world);
  return moveOn({ ...roll, fence: undefined }, taken, world);
}

function after(roll: RollAt<Active>, result: Result, world: World): Roll {
  const step = stepOf(roll);
  if (result.ok) {
    try {
      if (!mustClaim(roll) && roll.position.step !== 'claim') return step.done(roll, result.output, world);
      const grant = result.output as Grant;
      return grant.lineup ? onSeveralHosts(roll, grant.lineup, world) : granted(roll, grant, world);
    } catch (error) {
      // An answer that cannot be used would be the same at each try, and block the queue.
      return after(roll, { ok: false, failure: failureOf(error) }, world);
    }
  }
  const { failure } = result;
  if (failure.code === 'Fenced') return { ...roll, fence: undefined };
  const { tour } = roll;
  const elsewhere = tour && leaveSilentHost({ ...roll, tour }, step.phase, failure, world);
  if (elsewhere) return elsewhere;
  const gone = ['UnknownCluster', 'ClusterDeleted', 'Moved'].includes(failure.code);
  if (gone && !['conclude', 'soak', 'delete'].includes(roll.position.step))
    return finish(roll, 'refused', failure, world);
  return step.failed ? step.failed(roll, failure, world) : abort(roll, failure, world);
}

/** The roll's state machine: a pure function from a state and its command's result to the next of each. */
export function advance(roll: Roll, result: Result, world: World): Transition {
  if (isOnErrand(roll))
    return moveOn(afterErrand({ ...roll, resumptions: undefined }, result, world), roll, world);
  if (!isActive(roll)) return { roll };
  // A claim follows each resumption, so its result shows no progress.
  const resumptions = mustClaim(roll) && result.ok ? roll.resumptions : undefined;
  // Nor does a comparison, with which each new try of a visit begins.
  const isProgress = result.ok && roll.position.step !== 'compare';
  const tour = roll.tour && isProgress ? { tour: { ...roll.tour, stuckSince: undefined } } : {};
  return goOn(after({ ...roll, ...tour, resumptions }, result, world), world);
}
