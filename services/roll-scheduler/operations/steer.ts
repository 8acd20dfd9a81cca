import * as z from 'zod';
import { isUrgent } from '../../../shared/contract/request.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { hasMoreMinors } from './legs.ts';
import { phaseOf } from './machine.ts';
import { abort, finish, moveTo } from './moves.ts';
import { endCanary } from './phases/canary.ts';
import { endIdling } from './phases/idling.ts';
import { abortPause, promote } from './phases/pausing.ts';
import { condemn, endSoak } from './phases/soaking.ts';
import { skippedByNow } from './phases/waiting.ts';
import type { Roll, RollAt, StepName } from './state.ts';
import type { World } from './step.ts';

/** What an operator has said of a roll. A `promote` holds only for the wait during which it was said. */
export const decision = z.object({
  verb: z.enum(['promote', 'abort']),
  during: z.string(),
  by: z.string().optional(),
  /** The phases in which an `abort` holds, if not all. */
  onlyIn: z.array(z.string()).optional(),
});
export type Decision = z.infer<typeof decision>;

/** What can turn a roll from its course. */
export interface Orders {
  decision?: Decision;
  /** Whether a repair, a rollback or a restore is next in the queue. */
  urgentBehind?: boolean;
  /** Whether a roll is queued that cannot wait for a window. */
  pressingBehind?: boolean;
}

export const waitOf = (roll: Roll): string => `${roll.turn ?? 0} ${phaseOf(roll)}`;

const at = <Name extends StepName>(roll: Roll, ...names: Name[]): roll is RollAt<Name> =>
  names.some((name) => name === roll.position.step);

/** From the commit until the old slot is gone, and in a restore, nothing can. */
export function isSteerable(roll: Roll): boolean {
  return !at(roll, 'commit', 'switch', 'retire', 'rollLink', 'restore', 'abort', 'done');
}

/** Whether to give way would cost it more than a wait. */
export const hasMuchInHand = (roll: Roll): boolean => at(roll, 'hold', 'checkOld', 'canary', 'soak');

function abortAs(roll: Roll, by: string | undefined, world: World): Roll | undefined {
  const failure: Failure = { code: 'Cancelled', message: `the roll was called off${by ? ` by ${by}` : ''}` };
  if (roll.reverting) return undefined;
  if (at(roll, 'conclude')) return undefined;
  // Only the last minor of several can be undone. The order holds for the next, and stops it.
  if (at(roll, 'soak'))
    return hasMoreMinors(roll.request, roll.findings)
      ? endSoak(roll, world, 'the soak was ended early by an abort')
      : condemn(roll, failure, world);
  if (at(roll, 'hold', 'checkOld')) return abortPause(roll, failure, world);
  // A claim that is under way is let through, so that the host is told.
  if (at(roll, 'claim') && !roll.reason) return undefined;
  return phaseOf(roll) === 'waiting' ? finish(roll, 'refused', failure, world) : abort(roll, failure, world);
}

function hurry(roll: Roll, world: World): Roll | undefined {
  if (at(roll, 'hold', 'checkOld')) return promote(roll, world);
  if (at(roll, 'canary')) return endCanary(roll);
  if (at(roll, 'soak')) return endSoak(roll, world, 'the soak was ended early by a promote');
  const request = { ...roll.request, now: true };
  if (at(roll, 'awaitIdle')) return endIdling({ ...roll, request }, world, skippedByNow);
  if (!at(roll, 'probe') || !roll.position.opensAt) return undefined;
  return moveTo(
    { ...roll, request },
    { step: 'probe', deadline: world.now + world.bounds.wait },
    { startedAt: timestamp(world.now), ...skippedByNow },
  );
}

/** A roll that has started nothing goes back to the queue, so that a repair can go first. */
export function yieldToRepair(roll: Roll): Roll | undefined {
  if (isUrgent(roll.request) || !['waiting', 'checking', 'idling'].includes(phaseOf(roll))) return undefined;
  return {
    ...roll,
    position: { step: 'queued' },
    fence: undefined,
    findings: {},
    reason: 'a repair goes first',
  };
}

/** A roll that only waits goes back to the queue. One that has more in hand lets go of it. */
function giveWay(roll: Roll, world: World): Roll | undefined {
  const failure: Failure = { code: 'Cancelled', message: 'a repair, a rollback or a restore went first' };
  if (at(roll, 'hold', 'checkOld')) return abortPause(roll, failure, world);
  if (at(roll, 'canary')) return abort(roll, failure, world);
  if (at(roll, 'soak')) return endSoak(roll, world, 'the soak was cut short by another roll');
  if (at(roll, 'conclude') && roll.position.deadline > world.now)
    return moveTo(roll, { ...roll.position, deadline: 0 });
  return yieldToRepair(roll);
}

/** The roll as the orders leave it, or undefined if they change nothing. */
export function steer(
  roll: Roll,
  { decision: said, urgentBehind, pressingBehind }: Orders,
  world: World,
): Roll | undefined {
  if (!isSteerable(roll)) return undefined;
  const aborted =
    said?.verb === 'abort' && (said.onlyIn?.includes(phaseOf(roll)) ?? true)
      ? abortAs(roll, said.by, world)
      : undefined;
  const promoted = said?.verb === 'promote' && said.during === waitOf(roll) ? hurry(roll, world) : undefined;
  const mustGiveWay =
    urgentBehind || (pressingBehind && at(roll, 'probe') && roll.position.opensAt !== undefined);
  return aborted ?? promoted ?? (mustGiveWay ? giveWay(roll, world) : undefined);
}
