import { failure } from '../../../shared/contract/fields.ts';
import { type Operation, originOf, targetOf } from '../../../shared/contract/operation.ts';
import { type Findings, type Leg, leg, type Report } from '../../../shared/contract/report.ts';
import { fits } from '../../../shared/contract/version.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { withOptions } from './moves.ts';
import type { Roll, RollAt } from './state.ts';
import { afterBridging } from './store-legs.ts';

// One request, several rolls on the host: one for each minor or stage of a rotation, and one more to undo a slot that went bad.

/** The id under which the host knows one of a request's rolls. */
export function hostRollId({ operation: { id }, turn = 0 }: Pick<Roll, 'operation' | 'turn'>): string {
  if (turn === 0) return id;
  return `${id.length > 48 ? `${id.slice(0, 32)}-${digestOf(id).slice(-15)}` : id}--${turn + 1}`;
}

export function hasMoreMinors(operation: Operation, { toVersion }: Findings): boolean {
  const { acrossMinors, via, version } = targetOf(operation);
  return Boolean(acrossMinors || via) && !(toVersion && version && fits(toVersion, version));
}

/** The first of the two rolls of a change of store, or of a rotation's first command. */
const isPreparation = ({ bridged, rotation }: Pick<Findings, 'bridged' | 'rotation'>): boolean =>
  bridged === true || rotation?.stage === 'accept';

/** Whether the request goes on with another roll when this one has succeeded. */
export function hasMoreLegs(operation: Operation, found: Findings): boolean {
  return hasMoreMinors(operation, found) || isPreparation(found);
}

function nextTurn(roll: Roll, legs: Leg[] | undefined, changes: Partial<Roll> = {}): Roll {
  return {
    ...roll,
    turn: (roll.turn ?? 0) + 1,
    legs,
    position: { step: 'queued' },
    fence: undefined,
    findings: {},
    ...changes,
  };
}

function afterRevert(roll: Roll, why: Failure, legs: Leg[], report: Report): Report {
  const { cluster } = roll;
  const { doneAt, frontBackend, id, kind, login, requestedAt, requestedBy, reason } = report;
  const bad = legs.at(-2);
  const common = {
    id,
    kind,
    cluster,
    login,
    requestedAt,
    requestedBy,
    reason,
    ...bad,
    legs,
    errorCode: why.code,
    doneAt,
  };
  if (report.outcome === 'succeeded')
    return {
      ...common,
      frontBackend,
      outcome: 'rolledBack',
      error: `${why.message}. ${cluster} is back on ${report.toVersion}`,
    };
  // An operator's change of mind came too late, and nothing is wrong.
  if (why.code === 'Cancelled' && report.outcome !== 'failed') {
    const warnings = [
      ...(bad?.warnings ?? []),
      `${why.message}, and could not be rolled back: ${report.error}`,
    ];
    return { ...common, outcome: 'succeeded', error: undefined, errorCode: undefined, warnings };
  }
  const way = bad?.backup
    ? `\`baton restore ${cluster} --from ${bad.backup}\`, which loses the writes since`
    : `\`baton roll ${cluster} --repair\` with programs that work`;
  const serving =
    report.outcome === 'failed'
      ? ''
      : ` Slot ${bad?.to} still serves ${bad?.toVersion}: see \`baton logs ${cluster}\`, and if it stays bad run ${way}`;
  return {
    ...common,
    outcome: 'failed',
    error: `${why.message}. It was not rolled back: ${report.error}.${serving}`,
  };
}

/** The report of a request that crossed several minors, or stopped on its way. */
function afterSeveral(legs: Leg[], report: Report): Report {
  const { fromVersion, startedAt } = legs[0] ?? {};
  const whole = { ...report, fromVersion, startedAt, legs };
  if (report.outcome !== 'refused' && report.outcome !== 'aborted') return whole;
  const { toVersion: reached, rotation } = legs.at(-2) ?? {};
  const how = rotation
    ? `the new key is accepted and not yet used, and \`baton rotate ${report.cluster} ${rotation.of}\` goes on from there`
    : `it reached ${reached}, and went no further`;
  return {
    ...whole,
    outcome: 'aborted',
    toVersion: reached,
    error: `${how}: ${report.error}`,
  };
}

/** For a roll that has ended on its host: the request's next roll, or else the same with the request's report. */
export function afterLeg(roll: RollAt<'done'>): Roll {
  const { operation, reverting } = roll;
  const { report } = roll.position;
  const legs = [...(roll.legs ?? []), leg.parse(report)];
  const ended = (whole: Report): Roll => ({ ...roll, position: { step: 'done', report: whole } });

  if (reverting) return ended(afterRevert(roll, reverting, legs, report));
  if (report.errorCode === 'WindowClosed') {
    // A wait that has reached its bound is not made again, or the roll might never start.
    return nextTurn(withOptions(roll, report.idleDeferred ? { idleBound: '0s' } : {}), roll.legs);
  }
  if (report.outcome === 'rolledBack' && report.soak) {
    return nextTurn(roll, legs.with(-1, { ...leg.parse(report), outcome: 'succeeded' }), {
      operation: { ...originOf(operation), kind: 'rollback', options: { watch: '0s' } },
      reverting: failure.parse({ code: report.errorCode, message: report.error }),
    });
  }
  // The first roll has already waited for the pods.
  if (report.outcome === 'succeeded' && isPreparation(report))
    return nextTurn(withOptions(roll, { idleBound: '0s' }), legs);
  if (roll.legs?.some(({ bridged }) => bridged)) return ended(afterBridging(legs, report));
  if (report.outcome === 'succeeded' && hasMoreMinors(operation, report))
    return nextTurn(withOptions(roll, { expiresAt: undefined, expectVersion: report.toVersion }), legs);
  return legs.length > 1 ? ended(afterSeveral(legs, report)) : roll;
}
