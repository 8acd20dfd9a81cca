import { setTimeout as delay } from 'node:timers/promises';
import { BatonError, messageOf } from './errors.ts';

/** When the signal aborts, this rejects with the signal's reason. Node's timers would wrap the reason in an AbortError. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Whether `test` turns true within the bound. It looks often at first, then every 50 ms. */
export async function becomes(
  test: () => boolean | Promise<boolean>,
  boundMs: number,
  signal?: AbortSignal,
): Promise<boolean> {
  const start = performance.now();
  while (!(await test())) {
    const elapsed = performance.now() - start;
    if (elapsed >= boundMs) return false;
    await sleep(Math.min(2 + elapsed / 20, 50), signal);
  }
  return true;
}

/** The work's value, or undefined if that takes longer than `ms`. The work goes on. */
export async function within<T>(work: Promise<T>, ms: number): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), ms);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

export function timestamp(ms = Date.now()): string {
  return new Date(ms).toISOString();
}

export function secondsBetween(from: string, to: string): number {
  return (Date.parse(to) - Date.parse(from)) / 1000;
}

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
}

/** Stops waiting for work that cannot itself be aborted. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}

/** Calls `look` until it finds no problem. At the bound, returns the last problem that `look` found or threw. */
export async function lastingProblem(
  look: () => Promise<string | undefined>,
  boundMs: number,
  signal?: AbortSignal,
): Promise<string | undefined> {
  let problem: string | undefined;
  const solved = async (): Promise<boolean> => {
    problem = await look().catch(messageOf);
    return problem === undefined;
  };
  await becomes(solved, boundMs, signal);
  return problem;
}

/** Gives `work` a signal that aborts at the bound. */
export async function bounded<T>(
  what: string,
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(
    () => deadline.abort(new BatonError('Timeout', `${what} passed its deadline`)),
    ms,
  );
  try {
    return await work(deadline.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Waits until `test`, which must not throw, turns false or `end` settles. */
export async function whileTrue(test: () => boolean, everyMs: number, end: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await new Promise((resolve, reject) => {
    timer = setInterval(() => test() || resolve(undefined), everyMs);
    end.then(resolve, reject);
  }).finally(() => clearInterval(timer));
}

/**
 * The first multiple of `periodMs` after `at`, by `performance.now`. Periodic work that waits for it is done for all
 * clusters in one go, which takes far less CPU than waking up for each.
 */
export function nextBeat(at: number, periodMs: number): number {
  return (Math.floor(at / periodMs) + 1) * periodMs;
}
