import type { Job } from './jobs.ts';

/**
 * Runs the jobs in order, `width` at a time. A job whose installers have not ended is passed over for now, so
 * that other jobs use the time. A job that must run alone keeps its turn while the running jobs end.
 */
export async function runPool(jobs: Job[], width: number, run: (job: Job) => Promise<void>): Promise<void> {
  const waiting = new Set(jobs);
  const running = new Map<Job, Promise<unknown>>();
  const hasEnded = (job: Job) => !waiting.has(job) && !running.has(job);
  const fits = (job: Job) =>
    running.size === 0 || (running.size < width && ![job, ...running.keys()].some(({ alone }) => alone));

  while (waiting.size + running.size > 0) {
    const next = [...waiting].find(({ after }) => after.every(hasEnded));
    if (next && fits(next)) {
      waiting.delete(next);
      running.set(
        next,
        run(next).then(() => running.delete(next)),
      );
    } else await Promise.race(running.values());
  }
}
