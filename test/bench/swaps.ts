import { Load } from '../../shared/kube/load/load.ts';
import { sleep } from '../../shared/system/time.ts';
import { probeControllers } from './controller-probe.ts';
import { cluster, interrupted } from './stage.ts';

const marginMs = 1500;

/** Does `swap` a number of times under one load, and returns the totals and each swap's times. */
export async function measure(installation, method, mix, times, swap) {
  const endpoint = installation.endpoint(cluster);
  const load = await Load.start(endpoint, mix);
  const swaps = [];
  try {
    const controllers = await probeControllers(endpoint);
    await controllers.take();
    for (let index = 0; index < times; index++) {
      await sleep(marginMs, interrupted);
      await swap(index);
      await sleep(marginMs);
      const controllersMs = await controllers.take();
      const counts = load.tally.take();
      swaps.push({ ...counts, controllersMs });
      console.error(
        `${method} ${index + 1}/${times}: ${counts.failures} of ${counts.requests} failed, gap ${counts.longestGapMs} ms, no controllers for ${controllersMs} ms`,
        ...counts.errors.slice(0, 2),
      );
    }
    await controllers.stop();
    const all = [...swaps, await load.finish()];
    const total = (key) => all.reduce((sum, counts) => sum + counts[key], 0);
    const totals = [
      'requests',
      'failures',
      'lostWrites',
      'events',
      'missedEvents',
      'relists',
      'crossedGoaway',
    ].map((key) => [key, total(key)]);
    return {
      method,
      times,
      ...Object.fromEntries(totals),
      gaps: swaps.map((each) => each.longestGapMs),
      controllers: swaps.map((each) => each.controllersMs),
    };
  } finally {
    load.abandon();
  }
}

export function roller(installation) {
  return async (version) => {
    const report = await installation.roll(cluster, { version });
    if (report.outcome !== 'succeeded') throw new Error(`a roll was ${report.outcome}: ${report.error}`);
    return report;
  };
}
