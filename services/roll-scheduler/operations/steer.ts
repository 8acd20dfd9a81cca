import type { Phase } from '../../../shared/contract/event.ts';
import { fileOf, isUrgent } from '../../../shared/contract/operation.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { steerTour } from '../tour/steer.ts';
import { hasMoreMinors } from './legs.ts';
import { phaseOf } from './machine.ts';
import { abort, askAgain, finish, moveTo, withOptions } from './moves.ts';
import type { Orders } from './orders.ts';
import { calledOff, overtaken, superseded } from './orders.ts';
import { endCanary } from './phases/canary.ts';
import { endIdling } from './phases/idling.ts';
import { abortPause, promote } from './phases/pausing.ts';
import { condemn, endSoak } from './phases/soaking.ts';
import { skippedByNow } from './phases/waiting.ts';
import { unwatched } from './phases/watching.ts';
import type { Roll, RollAt, StepName } from './state.ts';
import type { World } from './step.ts';

/** In these phases a roll has started nothing, so it can be replaced or sent back to the queue. */
export const beforeStart: Phase[] = ['waiting', 'checking', 'idling'];

export const waitOf = (roll: Roll): string => `${roll.turn ?? 0} ${phaseOf(roll)}`;

const at = <Name extends StepName>(roll: Roll, ...names: Name[]): roll is RollAt<Name> =>
  names.some((name) => name === roll.position.step);

/** Nothing can turn a roll from its commit until the old slot is gone, nor an operation that is one command. */
export function isSteerable(roll: Roll): boolean {
  return !at(
    roll,
    'commit',
    'switch',
    'retire',
    'rollLink',
    'restore',
    'create',
    'recreate',
    'delete',
    'abort',
    'done',
  );
}

/** Whether to give way would cost it more than a wait. */
export const hasMuchInHand = (roll: Roll): boolean => at(roll, 'paused', 'checkOld', 'canary', 'soak');

function callOff(roll: Roll, failure: Failure, world: World): Roll | undefined {
  if (roll.reverting) return undefined;
  if (at(roll, 'conclude')) return undefined;
  // Only the last minor of several can be undone. The order holds for the next, and stops it.
  if (at(roll, 'soak'))
    return hasMoreMinors(roll.operation, roll.findings)
      ? endSoak(roll, world, 'the soak was ended early by an abort')
      : condemn(roll, failure, world);
  if (at(roll, 'paused', 'checkOld')) return abortPause(roll, failure, world);
  // A claim that is under way is let through, so that the host is told.
  if (at(roll, 'claim') && !roll.reason) return undefined;
  return phaseOf(roll) === 'waiting' ? finish(roll, 'refused', failure, world) : abort(roll, failure, world);
}

function hurry(roll: Roll, world: World): Roll | undefined {
  if (at(roll, 'paused', 'checkOld')) return promote(roll, world);
  if (at(roll, 'canary')) return endCanary(roll);
  if (at(roll, 'soak')) return endSoak(roll, world, 'the soak was ended early by a promote');
  const { operation } = withOptions(roll, { now: true });
  if (at(roll, 'awaitIdle')) return endIdling({ ...roll, operation }, world, skippedByNow);
  if (!at(roll, 'probe') || !roll.position.opensAt) return undefined;
  return moveTo(
    { ...roll, operation },
    { step: 'probe', deadline: world.now + world.bounds.wait },
    { startedAt: timestamp(world.now), ...skippedByNow },
  );
}

/** A roll that has started nothing goes back to the queue, so that a repair can go first. */
export function yieldToRepair(roll: Roll): Roll | undefined {
  if (isUrgent(roll.operation) || !beforeStart.includes(phaseOf(roll))) return undefined;
  return {
    ...roll,
    position: { step: 'queued' },
    fence: undefined,
    agenda: undefined,
    findings: {},
    reason: 'a repair goes first',
  };
}

/** A roll that only waits goes back to the queue. One that has more in hand lets go of it. */
function giveWay(roll: Roll, world: World): Roll | undefined {
  if (at(roll, 'paused', 'checkOld')) return abortPause(roll, overtaken, world);
  if (at(roll, 'canary')) return abort(roll, overtaken, world);
  if (at(roll, 'soak')) return endSoak(roll, world, 'the soak was cut short by another roll');
  if (at(roll, 'conclude') && roll.position.deadline > world.now)
    return moveTo(roll, { ...roll.position, deadline: 0 });
  return yieldToRepair(roll);
}

function replace(roll: Roll, generation: number, world: World): Roll | undefined {
  const file = fileOf(roll.operation);
  if (!file || file.generation >= generation || !beforeStart.includes(phaseOf(roll))) return undefined;
  return callOff(roll, superseded(generation), world);
}

/** A recovery on another host does not wait for the old host, which may be gone for good. */
function leaveBehind(roll: Roll, nextHost: string, world: World): Roll | undefined {
  if (roll.host === nextHost || at(roll, 'done')) return undefined;
  const failure: Failure = {
    code: 'Moved',
    message: `${roll.cluster} is being brought up on host ${nextHost}`,
  };
  if (at(roll, 'conclude')) return unwatched(roll, failure, world);
  const hasStarted = at(roll, 'abort') ? roll.position.placed : !beforeStart.includes(phaseOf(roll));
  return hasStarted ? askAgain(roll, 0, failure, world) : finish(roll, 'refused', failure, world);
}

function steerOnHost(roll: Roll, orders: Orders, world: World): Roll | undefined {
  const { decision: said, urgentBehind, pressingBehind, generation = 0, nextHost = roll.host } = orders;
  if (!isSteerable(roll)) return leaveBehind(roll, nextHost, world);
  const isAborted = said?.verb === 'abort' && (said.onlyIn?.includes(phaseOf(roll)) ?? true);
  const isPromoted = said?.verb === 'promote' && said.during === waitOf(roll);
  const mustGiveWay =
    urgentBehind || (pressingBehind && at(roll, 'probe') && roll.position.opensAt !== undefined);
  return (
    (isAborted ? callOff(roll, calledOff(said), world) : undefined) ??
    replace(roll, generation, world) ??
    (isPromoted ? hurry(roll, world) : undefined) ??
    (mustGiveWay ? giveWay(roll, world) : undefined) ??
    leaveBehind(roll, nextHost, world)
  );
}

/** The roll as the orders leave it, or undefined if they change nothing. */
export function steer(roll: Roll, orders: Orders, world: World): Roll | undefined {
  const { tour } = roll;
  if (!tour) return steerOnHost(roll, orders, world);
  return steerTour({ ...roll, tour }, orders, (visit, heeded) => steerOnHost(visit, heeded, world));
}
