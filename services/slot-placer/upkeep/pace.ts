// Decides how often upkeep repeats a piece of work.

import { messageOf } from '../../../shared/system/errors.ts';
import type { Logger } from '../../../shared/system/log.ts';
import { nextBeat } from '../../../shared/system/time.ts';

const backOff = { firstMs: 500, longestMs: 30_000, forgetAfterMs: 60_000 };
export const upkeepEveryMs = 10_000;

export interface Pace {
  /** Starts `work`, unless it runs or is backing off. With `onlyFailures`, a success causes no back-off. */
  attempt(
    cluster: string,
    what: string,
    work: () => Promise<unknown>,
    options?: { onlyFailures?: boolean },
  ): void;
  /** True once in every `everyMs`, or without it in every round of upkeep. `first` stands for the last time, if there has been none. */
  isDue(upkeep: string, everyMs?: number, first?: number): boolean;
}

export function paceWith(log: Logger, onFailure: () => void = () => {}): Pace {
  const attempts = new Map<string, { count: number; nextAt: number }>();
  const tendedAt = new Map<string, number>();

  function attempt(
    cluster: string,
    what: string,
    work: () => Promise<unknown>,
    { onlyFailures = false } = {},
  ): void {
    const key = `${cluster} ${what}`;
    const last = attempts.get(key);
    if (last && performance.now() < last.nextAt) return;
    const count = last && performance.now() - last.nextAt < backOff.forgetAfterMs ? last.count + 1 : 0;
    attempts.set(key, { count, nextAt: Number.POSITIVE_INFINITY });
    const postpone = (): void =>
      void attempts.set(key, {
        count,
        nextAt: performance.now() + Math.min(backOff.firstMs * 2 ** count, backOff.longestMs),
      });
    work().then(
      () => (onlyFailures ? attempts.delete(key) : postpone()),
      (error) => {
        log.error({ cluster }, `could not ${what}: ${messageOf(error)}`);
        postpone();
        onFailure();
      },
    );
  }

  function isDue(upkeep: string, everyMs?: number, first = 0): boolean {
    const last = tendedAt.get(upkeep) ?? first;
    const due = performance.now() >= (everyMs === undefined ? nextBeat(last, upkeepEveryMs) : last + everyMs);
    if (due) tendedAt.set(upkeep, performance.now());
    return due;
  }

  return { attempt, isDue };
}
