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
}: Plan): Findings {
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
