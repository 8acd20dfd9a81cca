// Tells a process that hangs from one that is only slow.

import { cpuMs, isAlive, isBusy, type ProcessId } from './procfs.ts';
import { sleep, within } from './time.ts';

export const askEveryMs = 10_000;
const lookEveryMs = 1000;

/** How long a process may leave a question unanswered, not counting the time that it waits for a CPU or the disk. */
export const hungAfterMs = 20_000;

/** Resolves to true for any sign of life, however late. False, or a rejection, is no answer. */
export type Question = (signal: AbortSignal) => Promise<boolean>;

/** Asks until the process answers. Returns false if it stays silent for `hungAfterMs` of time in which it could have run. */
export async function answersInTime(id: ProcessId, ask: Question, signal: AbortSignal): Promise<boolean> {
  const done = new AbortController();
  let [answered, asking] = [false, false];
  let wake = (): void => {};
  const answer = new Promise<void>((resolve) => {
    wake = resolve;
  });
  let [chanceMs, usedMs] = [0, undefined as number | undefined];
  try {
    while (chanceMs < hungAfterMs) {
      if (!asking) {
        asking = true;
        void ask(done.signal)
          .catch(() => false)
          .then((lives) => {
            [answered, asking] = [lives, false];
            if (lives) wake();
          });
      }
      await within(answer, lookEveryMs);
      signal.throwIfAborted();
      if (answered || !isAlive(id)) return true;
      // A busy process is charged only the CPU time that it got. If our own timer is late, the extra time is not charged.
      const before = usedMs;
      usedMs = cpuMs(id.pid);
      chanceMs += isBusy(id.pid) ? Math.min(usedMs - (before ?? usedMs), lookEveryMs) : lookEveryMs;
    }
    return false;
  } finally {
    if (asking) done.abort();
  }
}

/** Watches over a process. Resolves to true when it hangs, and to false when it has exited or `signal` aborts. */
export async function untilHung(id: ProcessId, ask: Question, signal: AbortSignal): Promise<boolean> {
  try {
    while (isAlive(id)) {
      if (!(await answersInTime(id, ask, signal))) return true;
      await sleep(askEveryMs, signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return false;
}
