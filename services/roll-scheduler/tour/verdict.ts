// What a stage can decide, when the tour has looked at the replicas.

import type { Phase } from '../../../shared/contract/event.ts';
import type { ErrorCode, Failure } from '../../../shared/system/errors.ts';
import type { World } from '../operations/step.ts';
import type { Errand, Stage, Tour } from './state.ts';
import { hostNames, replicasOf } from './survey.ts';

export interface Situation extends World {
  cluster: string;
  /** For how long nothing has moved forward. */
  stuckMs: number;
}

export type Verdict =
  /** With `isDue`, it completes what has been begun, so no order to stop holds it back. */
  | { is: 'work'; phase: Phase; reason?: string; errands: Errand[]; isDue?: boolean }
  /** The stage is over, and these take its place. */
  | { is: 'over'; stages: Stage[]; warning?: string }
  /** Look again, and fail when nothing has moved for that long. */
  | { is: 'wait'; failure: Failure; patienceMs: number }
  | { is: 'fail'; failure: Failure };

export const usualPatienceMs = 60_000;

export const work = (
  phase: Phase,
  reason: string | undefined,
  errands: Errand[],
): Verdict & { is: 'work' } => ({
  is: 'work',
  phase,
  reason,
  errands,
});

export const over = (...stages: Stage[]): Verdict & { is: 'over' } => ({ is: 'over', stages });

export const wait = (failure: Failure, patienceMs = usualPatienceMs): Verdict => ({
  is: 'wait',
  failure,
  patienceMs,
});

export const fail = (code: ErrorCode, message: string): Verdict => ({
  is: 'fail',
  failure: { code, message },
});

/** Tells the hosts of a new lineup: those that answered, and the one that it is about. Each also learns it by itself. */
export function tell(tour: Tour, about: string): Errand[] {
  const hosts = [...hostNames(replicasOf(tour).filter(({ report }) => report)), about];
  return [...new Set(hosts)].map((host) => ({ verb: 'follow', host, isOptional: true }));
}
