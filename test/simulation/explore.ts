import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { buildSimulation } from './build.ts';

const batch = 20;

/** Passes on the result of each of `count` seeds, until `onResult` returns true. */
export async function explore(
  { from = 1, count, hosts = 1, mutant, traced, workers = availableParallelism() },
  onResult,
) {
  const dir = mkdtempSync(join(tmpdir(), 'baton-simulation-'));
  const program = join(dir, 'worker.mjs');
  let [next, stopped] = [from, false];
  async function work() {
    const worker = new Worker(program, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 96 } });
    try {
      while (next < from + count && !stopped) {
        const seeds = Array.from({ length: Math.min(batch, from + count - next) }, () => next++);
        worker.postMessage({ seeds, hosts, traced });
        const [results] = await once(worker, 'message');
        stopped ||= results.some(onResult);
      }
    } finally {
      stopped = stopped || next < from + count;
      await worker.terminate();
    }
  }
  try {
    await buildSimulation(program, mutant);
    await Promise.all(Array.from({ length: Math.min(workers, Math.ceil(count / batch)) }, work));
  } finally {
    rmSync(dir, { recursive: true });
  }
}
