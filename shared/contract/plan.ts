import type { Plan } from './host.ts';
import type { Findings } from './report.ts';
import { minorsBetween } from './version.ts';

export function changesMinor({
  fromVersion,
  toVersion,
  fromActsAs,
  toActsAs,
}: Pick<Plan, 'fromVersion' | 'toVersion' | 'fromActsAs' | 'toActsAs'>): boolean {
  return minorsBetween(fromVersion, toVersion) !== 0 || minorsBetween(fromActsAs, toActsAs) !== 0;
}

/** The part of a plan that goes into the report. */
export function findingsOf({
  from,
  to,
  fromVersion,
  toVersion,
  digests,
  emulates,
  rotation,
  storeStep,
}: Plan): Findings {
  if (storeStep === 'bridge') return { from, to, fromVersion, toVersion: fromVersion, bridged: true };
  return {
    from,
    to,
    fromVersion,
    toVersion,
    digests,
    ...(emulates && { emulates }),
    ...(rotation && { rotation }),
  };
}

/**
 * A new minor writes to the store as it starts, and a change of store may go wrong. And nothing is signed or encrypted
 * with a key until a backup has it.
 */
export function needsBackup(plan: Plan): boolean {
  if (plan.storeStep) return plan.storeStep === 'move';
  return changesMinor(plan) || plan.rotation?.stage === 'issue';
}
