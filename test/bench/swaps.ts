// What clients notice while a control plane is swapped.
import { Load, standardMix } from '../../shared/kube/load/load.ts';
import { sleep, unlessAborted } from '../../shared/system/time.ts';
import { cluster, interrupted } from './stage.ts';

/** New clients and a server that has just started are slow at first, which is no part of a swap. */
export const settleMs = 2000;
/** What a swap sets off goes on for a moment after it. */
const aftermathMs = 1500;
const sampleMs = 25;

/** Starts the standard load, which runs until the stage is cleared. */
export async function startLoad(stage, baton) {
  const load = await Load.start(baton.endpoint(cluster), standardMix);
  stage.defer(() => load.abandon());
  return load;
}

/** Does `swap` under a load that runs. Returns the busy clients' longest gap, and their waits with the time at which each ended. */
export async function gapsDuring({ tally }, swap) {
  await sleep(settleMs, interrupted);
  const waits = [];
  function sample() {
    waits.push({ at: Date.now(), ms: tally.counts.longestGapMs });
    tally.counts.longestGapMs = 0;
  }
  tally.counts.longestGapMs = 0;
  const timer = setInterval(sample, sampleMs);
  try {
    await swap();
    await sleep(aftermathMs, interrupted);
  } finally {
    clearInterval(timer);
  }
  sample();
  return { gapMs: Math.max(...waits.map(({ ms }) => ms)), waits };
}

/** A time says nothing of Baton if it was bought with a failure. */
export function requireNoHarm({ failures, lostWrites, missedEvents, errors }) {
  if (failures + lostWrites + missedEvents > 0)
    throw new Error(
      `the clients came to harm: ${JSON.stringify({ failures, lostWrites, missedEvents, errors })}`,
    );
}

export function roller(installation) {
  return async (onEvent) => {
    const report = await unlessAborted(installation.roll(cluster, {}, onEvent), interrupted);
    if (report.outcome !== 'succeeded') throw new Error(`a roll was ${report.outcome}: ${report.error}`);
    return report;
  };
}
