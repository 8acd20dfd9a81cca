import {
  failingReads,
  isFilling,
  resourceOf,
  servedBy,
  summaryOf,
  wholeRead,
} from '../../../shared/kube/readable.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { pauseAfter, type Slots } from './ability.ts';

/** This often, the old slot is asked whether it can do what the new one cannot. */
const askOldEveryMs = 2000;
/** How long a read may fail for a cause, such as a conversion webhook that is restarting. */
const patienceMs = 10_000;

/**
 * Waits until the new slot has read every object that the old slot can. That also fills its caches, without which
 * it would answer 429. Returns a warning for each resource that neither slot serves.
 */
export async function proveResources(slots: Slots): Promise<string[]> {
  const { old, fresh, signal } = slots;
  const warnings: string[] = [];
  const { collections, aggregated } = await servedBy(fresh, signal);
  let failing = await failingReads(fresh, [...collections.map(wholeRead), ...aggregated], signal);
  const start = performance.now();
  const failure = (): BatonError =>
    new BatonError('GateFailed', `the new slot cannot read what the old one can: ${summaryOf(failing)}`);

  for (let askedOldAt = start; failing.size > 0; ) {
    await pauseAfter(performance.now() - start, signal);
    const latest = await failingReads(fresh, [...failing.keys()], signal);
    if (signal.aborted) throw failure();
    failing = latest;
    if (performance.now() - askedOldAt < askOldEveryMs) continue;

    const isLate = performance.now() - start >= patienceMs;
    const onOld = await failingReads(old, [...failing.keys()], signal);
    if (signal.aborted) throw failure();
    askedOldAt = performance.now();
    for (const [path, problem] of onOld) {
      // The old slot begins to fill the cache of a custom resource only when somebody asks for it.
      if (isFilling(problem) && !isLate) continue;
      failing.delete(path);
      warnings.push(`neither slot serves ${resourceOf(path)}: ${problem}`);
    }
    if (isLate && ![...failing.values()].every(isFilling)) throw failure();
  }
  return warnings;
}
