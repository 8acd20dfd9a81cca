// A visit is an ordinary roll on one host, which the steps in operations/ run as they do for any cluster.

import { failure } from '../../../shared/contract/fields.ts';
import type { Operation } from '../../../shared/contract/operation.ts';
import { optionsOf, originOf } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { findings, leg } from '../../../shared/contract/report.ts';
import { minorsBetween } from '../../../shared/contract/version.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { afterLeg, hostRollId } from '../operations/legs.ts';
import type { Roll, RollAt, Touring } from '../operations/state.ts';
import { giveUp } from './ending.ts';
import { leaders } from './stages/change.ts';
import type { Stage, StageOf, Tour } from './state.ts';
import { withAgenda, withWarning } from './state.ts';
import { hostNames, replicasOf } from './survey.ts';

/** Whether the roll's own fields are those of one host's roll within a tour. */
export const isVisiting = ({ tour }: Roll): boolean => tour?.errands[0]?.verb === 'visit';

/** Whether it visits a replica that follows another. */
export const isFollowing = (roll: Roll): boolean =>
  isVisiting(roll) && roll.tour?.agenda[0]?.kind === 'follow';

/** The first replica has already waited for the window and the pods, and has been paused and tried as a canary. */
function matching({ asked, parcel = '', ending, seen }: Tour, host: string): Operation {
  const { soak, force, repair, watch } = optionsOf(asked);
  const care = ending ? { watch: '0s' } : { soak, watch };
  // No advisory check holds up a way back, and the replica that takes it may be the one that has gone bad.
  const goesBack = ending !== undefined || asked.kind === 'rollback';
  const isBroken = goesBack && seen[host]?.report?.problem !== undefined;
  const options = { ...care, now: true, force: goesBack || force, repair: isBroken || repair };
  return { ...originOf(asked), kind: 'match', options, parcel };
}

/** Only the first replica checks what still needs an old key, so it must hear of the others. */
function withOthersNews(operation: Operation, tour: Tour, host: string): Operation {
  if (operation.kind !== 'rotate' || !operation.finish) return operation;
  const others = replicasOf(tour, 'serving').filter((each) => each.host !== host);
  return { ...operation, elsewhere: others.flatMap(({ report }) => report?.oldKeyUse ?? []) };
}

/** The roll on `host`, about to leave the queue. */
export function beginVisit(roll: Touring, host: string): Roll {
  const { tour } = roll;
  const [stage] = tour.agenda;
  const own = stage?.kind === 'lead' ? stage : { operation: matching(tour, host), legs: undefined };
  return {
    ...roll,
    host,
    operation: withOthersNews(own.operation, tour, host),
    legs: own.legs,
    position: { step: 'queued' },
    findings: {},
    reason: undefined,
    tour: { ...tour, parcel: undefined },
  };
}

/** Gives the roll's own fields back to the tour. The next visit gets another id on its host. */
export function endVisit(roll: Roll, tour: Tour): Touring {
  return {
    ...roll,
    operation: tour.asked,
    turn: (roll.turn ?? 0) + 1,
    legs: undefined,
    reverting: undefined,
    errorRate: undefined,
    fence: undefined,
    findings: {},
    tour: { ...tour, errands: [] },
  };
}

const failureIn = ({ errorCode, error, outcome }: Report): Failure =>
  failure.parse({ code: errorCode, message: error ?? outcome });

/** Adds a host's roll to the report, unless it did nothing. */
function withLeg(tour: Tour, host: string, report: Report): Tour {
  if (report.withoutRoll || report.outcome === 'refused') return tour;
  // A slot that went bad in its soak still serves. The roll that undoes it is a leg of its own.
  const outcome = report.outcome === 'rolledBack' && report.soak ? 'succeeded' : report.outcome;
  return {
    ...withWarning(tour, ...(report.warnings ?? []).map((warning) => `${warning} (on host ${host})`)),
    legs: [...tour.legs, { ...leg.parse(report), outcome, host }],
    hasChanged: true,
  };
}

function afterFollower(tour: Tour, stage: StageOf<'follow'>, host: string, report: Report): Tour {
  const next =
    report.outcome === 'succeeded'
      ? { followed: [...stage.followed, host] }
      : { fault: { host, failure: { ...failureIn(report), message: `on host ${host}: ${report.error}` } } };
  return withAgenda(tour, tour.agenda.with(0, { ...stage, ...next }));
}

function isUndoable({ kind }: Operation, { fromVersion, toVersion, emulates }: Report): boolean {
  if (kind !== 'upgrade' || !fromVersion || !toVersion) return false;
  return emulates !== undefined || minorsBetween(fromVersion, toVersion) <= 0;
}

function following(roll: Touring, { operation }: StageOf<'lead'>, report: Report): Stage {
  const { tour, host } = roll;
  const before = tour.seen[host]?.report?.essence ?? '';
  const first = { host, id: hostRollId(roll), before, isUndoable: isUndoable(operation, report) };
  // A restart renews a replica's certificates, so a roll forward is for all, whether or not they differ.
  const isForAll = !report.withoutRoll && operation.kind !== 'rollback' && operation.kind !== 'link';
  const others = hostNames(replicasOf(tour, 'serving')).filter((each) => each !== host);
  return { kind: 'follow', first, owed: isForAll ? others : [], followed: [] };
}

/** Each host has its own way back and keeps its own former stores, so another may have what this one lacks. */
function afterNothingToDo(
  tour: Tour,
  stage: StageOf<'lead'>,
  host: string,
  report: Report,
): Tour | undefined {
  const { kind } = stage.operation;
  const code = kind === 'finalize' ? 'WrongPhase' : kind === 'rollback' && !stage.host && 'NoWayBack';
  if (report.outcome !== 'refused' || report.errorCode !== code) return undefined;
  const next = { ...stage, tried: [...(stage.tried ?? []), host] };
  if (leaders(tour, next).length > 0) return withAgenda(tour, tour.agenda.with(0, next));
  return kind === 'finalize' && tour.hasChanged ? withAgenda(tour, tour.agenda.slice(1)) : undefined;
}

/** `report` is that of the last roll, and `next` is what `afterLeg` has made of it. */
function afterLeader(roll: Touring, stage: StageOf<'lead'>, report: Report, next: Roll): Tour {
  const { tour, host, cluster } = roll;
  const whole = next.position.step === 'done' ? next.position.report : report;
  const elsewhere = afterNothingToDo(tour, stage, host, whole);
  if (elsewhere) return elsewhere;
  const { ending } = tour;
  const noted = ending ? tour : { ...tour, findings: findings.parse(whole) };
  if (whole.outcome !== 'succeeded') return giveUp(noted, failureIn(whole), { outcome: whole.outcome });

  const more: Stage[] =
    next.position.step === 'done' ? [] : [{ kind: 'lead', operation: next.operation, legs: next.legs, host }];
  const going = withAgenda(noted, [following(roll, stage, whole), ...more, ...tour.agenda.slice(1)]);
  if (!ending) return going;
  const message = `${ending.failure.message}. ${cluster} was rolled back to ${whole.toVersion}`;
  return { ...going, ending: { outcome: 'rolledBack', failure: { ...ending.failure, message } } };
}

/** For a roll that has ended on its host: the same host's next roll if that comes at once, or else the tour. */
export function afterVisit(ended: RollAt<'done'> & Touring): Touring {
  const { host, position } = ended;
  const { report } = position;
  const tour = withLeg(ended.tour, host, report);
  const [stage] = tour.agenda;
  if (stage?.kind === 'follow') return endVisit(ended, afterFollower(tour, stage, host, report));
  if (stage?.kind !== 'lead') throw new BatonError('Internal', `the stage ${stage?.kind} visits no host`);
  const next = afterLeg(ended);
  // A rollback after a soak, or a wait for the next window, concerns no other replica.
  if (next.position.step !== 'done' && report.outcome !== 'succeeded') return { ...next, tour };
  return endVisit(ended, afterLeader({ ...ended, tour }, stage, report, next));
}
