// How orders turn a tour. The replica that leads takes them as any roll does. Later, a stop must leave the replicas equal.

import { fileOf, isUrgent } from '../../../shared/contract/operation.ts';
import type { Orders } from '../operations/orders.ts';
import { calledOff, overtaken, superseded } from '../operations/orders.ts';
import type { Roll, Touring } from '../operations/state.ts';
import { lookAgain } from './machine.ts';
import type { Tour } from './state.ts';
import { endVisit, isFollowing, isVisiting } from './visits.ts';

type Steer = (roll: Roll, orders: Orders) => Roll | undefined;

function haltFor({ asked, hasChanged }: Tour, orders: Orders): Tour['halt'] {
  const { decision, urgentBehind, generation = 0 } = orders;
  if (decision?.verb === 'abort' && !(decision.onlyIn && hasChanged))
    return { failure: calledOff(decision), undoes: true };
  if (!hasChanged && (fileOf(asked)?.generation ?? generation) < generation)
    return { failure: superseded(generation), undoes: true };
  // What comes next decides what the replicas are to run.
  return urgentBehind && !isUrgent(asked) ? { failure: overtaken, undoes: false } : undefined;
}

/** `steer` turns one host's roll. */
export function steerTour(roll: Touring, orders: Orders, steer: Steer): Roll | undefined {
  const { tour, position } = roll;
  if (tour.ending) return undefined;
  if (!isVisiting(roll)) {
    // A command that changes the lineup is never cut short.
    const isLooking = position.step === 'queued' || tour.errands[0]?.verb === 'examine';
    const halt = isLooking && !tour.halt && haltFor(tour, orders);
    return halt ? { ...roll, tour: { ...tour, halt } } : undefined;
  }
  const { decision } = orders;
  const urgentBehind = orders.urgentBehind && !isUrgent(tour.asked);
  const turned = isFollowing(roll)
    ? steer(roll, { decision: decision?.onlyIn ? undefined : decision, urgentBehind })
    : steer(roll, { ...orders, urgentBehind });
  if (turned?.position.step !== 'queued') return turned;
  const left = endVisit(turned, tour);
  // Between two legs the replicas are equal, so the tour can wait in the queue.
  if (!isFollowing(roll)) return tour.hasChanged ? left : { ...left, tour: undefined };
  return lookAgain({ ...left, tour: { ...left.tour, halt: { failure: overtaken, undoes: false } } });
}
