// The tour's own state machine. Like the roll's, it is pure: from a state and a result to the next state.

import type { Phase } from '../../../shared/contract/event.ts';
import type { ErrorCode, Failure } from '../../../shared/system/errors.ts';
import { BatonError, failureOf } from '../../../shared/system/errors.ts';
import { askAgain } from '../operations/moves.ts';
import type { Roll, RollAt, Touring } from '../operations/state.ts';
import type { Command, Result, World } from '../operations/step.ts';
import { verdictOn } from './decide.ts';
import { endTour, giveUp } from './ending.ts';
import { afterAnswer, afterMiss, commandFor } from './errands.ts';
import type { Errand, Tour } from './state.ts';
import { did, withAgenda, withWarning } from './state.ts';
import { hostNames, isMixed, replicasOf } from './survey.ts';
import { usualPatienceMs } from './verdict.ts';
import { beginVisit, endVisit, isFollowing } from './visits.ts';

const pauseMs = 1000;

/** These say that the lineup or a host has changed since the last look. */
const passing: ErrorCode[] = ['Fenced', 'Busy', 'Unreachable'];

const looksAt = (hosts: string[]): Errand[] =>
  hosts.map((host) => ({ verb: 'examine', host, isOptional: true }));

function at(roll: Roll, tour: Tour, phase: Phase, reason: string | undefined, delayMs?: number): Touring {
  return { ...roll, tour, position: { step: 'tour', phase, delayMs }, reason };
}

const phaseIn = ({ position }: Roll): Phase => (position.step === 'tour' ? position.phase : 'checking');

/** Drops what was planned, and looks at every replica. */
export function lookAgain(roll: Touring, delayMs?: number): Touring {
  const { tour, position } = roll;
  const errands = looksAt(hostNames(replicasOf(tour)));
  const done = tour.done.filter((key) => !key.startsWith('examine '));
  const reason = position.step === 'tour' ? roll.reason : undefined;
  return at(roll, { ...tour, errands, done }, phaseIn(roll), reason, delayMs);
}

/** Tries again after a pause, or gives the stage up if nothing has moved for too long. */
export function retry(roll: Touring, failure: Failure, world: World, patienceMs = usualPatienceMs): Touring {
  const { stuckSince = world.now } = roll.tour;
  if (world.now - stuckSince >= patienceMs) return lookAgain({ ...roll, tour: giveUp(roll.tour, failure) });
  // A host that has joined may serve only under the lineup that it joined with.
  const done = roll.tour.done.filter((key) => failure.code !== 'Fenced' || !key.startsWith('join '));
  const looking = lookAgain({ ...roll, tour: { ...roll.tour, done, stuckSince } }, pauseMs);
  return failure.code === 'Fenced' ? looking : { ...looking, reason: failure.message };
}

/** Goes through the stages that have nothing to do, up to one that has. */
function decide(roll: Touring, world: World): Roll {
  const { tour, cluster } = roll;
  const [stage, ...rest] = tour.agenda;
  if (!stage) return endTour(roll, world);
  const stuckMs = world.now - (tour.stuckSince ?? world.now);
  const verdict = verdictOn(tour, stage, { ...world, cluster, stuckMs });
  const goOnWith = (next: Tour): Roll => decide({ ...roll, tour: next }, world);

  if (verdict.is === 'over') {
    const next = withAgenda(tour, [...verdict.stages, ...rest]);
    return goOnWith(verdict.warning ? withWarning(next, verdict.warning) : next);
  }
  const { halt } = tour;
  if (verdict.is === 'fail') return goOnWith(giveUp(tour, verdict.failure, halt));
  if (halt && !tour.ending && !(verdict.is === 'work' && verdict.isDue))
    return goOnWith(giveUp(tour, halt.failure, halt));
  if (verdict.is === 'wait') return retry(roll, verdict.failure, world, verdict.patienceMs);
  return next(at(roll, { ...tour, errands: verdict.errands }, verdict.phase, verdict.reason), world);
}

/** `ended` is the errand that has just ended, if one has. */
function next(roll: Touring, world: World, ended?: Errand): Roll {
  const { tour } = roll;
  const [errand] = tour.errands;
  if (errand?.verb === 'visit') return beginVisit(roll, errand.host);
  if (errand) return at(roll, tour, phaseIn(roll), roll.reason);
  if (ended?.verb !== 'examine') return lookAgain(roll);
  // A newer lineup may name hosts that this look has not asked.
  const unasked = hostNames(replicasOf(tour)).filter((host) => !did(tour, 'examine', host));
  if (unasked.length === 0)
    return decide({ ...roll, tour: { ...tour, wasMixed: tour.wasMixed || isMixed(tour) } }, world);
  return at(roll, { ...tour, errands: looksAt(unasked) }, phaseIn(roll), roll.reason);
}

function errandOf({ errands: [errand] }: Tour): Errand {
  if (errand) return errand;
  throw new BatonError('Internal', 'the tour has nothing to send');
}

export function tourCommand({ tour, cluster, position }: RollAt<'tour'> & Touring, world: World): Command {
  return { ...commandFor(tour, errandOf(tour), cluster, world), delayMs: position.delayMs ?? 0 };
}

export function afterErrand(roll: Touring, result: Result, world: World): Roll {
  const errand = errandOf(roll.tour);
  if (result.ok) {
    let tour: Tour;
    try {
      tour = afterAnswer(roll.tour, errand, result.output);
    } catch (error) {
      return lookAgain({ ...roll, tour: giveUp(roll.tour, failureOf(error)) });
    }
    return next({ ...roll, tour }, world, errand);
  }
  const { code, message } = result.failure;
  if (errand.isOptional)
    return next({ ...roll, tour: afterMiss(roll.tour, errand, result.failure) }, world, errand);
  const { host } = errand;
  const failure = {
    code,
    message: message.includes(`host ${host}`) ? message : `on host ${host}: ${message}`,
  };
  if (passing.includes(code)) return retry(roll, failure, world);
  return lookAgain({ ...roll, tour: giveUp(roll.tour, failure) });
}

/** What a tour makes of a visit's result, if that is not for the visit's own step to judge. */
export function leaveSilentHost(
  roll: Touring,
  phase: Phase,
  failure: Failure,
  world: World,
): Roll | undefined {
  if (failure.code !== 'Unreachable' || replicasOf(roll.tour).length < 2) return undefined;
  // Nothing has been started there, and another replica may do as well.
  if (phase === 'waiting') return retry(endVisit(roll, roll.tour), failure, world);
  // The others do not wait for it. It ends the roll by itself, and catches up later.
  const { step } = roll.position;
  return isFollowing(roll) && (step === 'abort' || step === 'retire')
    ? askAgain(roll, 0, failure, world)
    : undefined;
}
