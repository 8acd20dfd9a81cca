// The points at which an operation becomes a tour.

import type { Lineup } from '../../../shared/contract/lineup.ts';
import { finish } from '../operations/moves.ts';
import { begin } from '../operations/phases/waiting.ts';
import type { Roll, RollAt, Touring } from '../operations/state.ts';
import type { World } from '../operations/step.ts';
import { agendaFor } from './agenda.ts';
import { lookAgain } from './machine.ts';
import type { Stage } from './state.ts';
import { isVisiting } from './visits.ts';

export function beginTour(roll: Roll, agenda: Stage[], lineup?: Lineup): Touring {
  const { operation: asked, host: home, findings } = roll;
  const nothing = { seen: {}, errands: [], done: [], marked: [], legs: [], warnings: [] };
  const tour = { ...nothing, asked, home, agenda, lineup, hasChanged: false, findings };
  return lookAgain({ ...roll, agenda: undefined, tour: { ...tour, startedAt: findings.startedAt } });
}

/** Begins a roll that is queued, or a visit, or goes on with a tour that has let another operation go first. */
export function leaveQueue(roll: Roll, world: World): Roll {
  const { tour, operation } = roll;
  // The other operation may have let a replica catch up.
  if (tour && !isVisiting(roll)) return lookAgain({ ...roll, tour: { ...tour, marked: [] } });
  const begun = begin(roll, world);
  const isForTour = operation.kind === 'catchUp' || operation.kind === 'rebuild';
  return isForTour ? beginTour(begun, agendaFor(operation)) : begun;
}

/** The host has claimed nothing, since the cluster has other hosts too. */
export function onSeveralHosts(roll: Roll, lineup: Lineup, world: World): Roll {
  const { position, operation } = roll;
  // NATS has lost this roll's state. Each host ends its own part.
  if (position.step === 'abort') return finish(roll, 'failed', position.failure, world);
  return beginTour(roll, agendaFor(operation), lineup);
}

/** A new cluster with several hosts is created on the first, and then grows. */
export function growAfterCreate(roll: RollAt<'done'>): Roll | undefined {
  const { operation, position } = roll;
  if (operation.kind !== 'create' || position.report.outcome !== 'succeeded') return undefined;
  const { hosts = [], version } = operation.spec;
  if (hosts.length < 2) return undefined;
  const growing = beginTour({ ...roll, findings: { ...roll.findings, toVersion: version } }, [
    { kind: 'hosts', hosts },
  ]);
  return { ...growing, tour: { ...growing.tour, hasChanged: true } };
}
