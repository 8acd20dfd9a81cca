import { sleep } from '../../shared/system/time.ts';

/** Repeats `check` until it does not throw. Unlike `eventually` it works without vitest's runner, as the benchmark needs. */
export async function until(check, { timeout = 60_000, interval = 100 } = {}) {
  for (const deadline = Date.now() + timeout; ; await sleep(interval)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
  }
}
