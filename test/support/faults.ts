import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { standIns, whenRun } from './programs.ts';

/**
 * Returns a function that gives faults to Kubernetes's `programs`, for a host with `dir` among its `programDirs`.
 * The faults last until the test ends, or until the function that is returned for them is called.
 */
export const faultInjector = (dir, programs) => (faults) => {
  const scripts = Object.entries(faults).map(([name, fault]) => [name, whenRun(fault)]);
  const remove = standIns(join(dir, 'kubernetes'), programs, Object.fromEntries(scripts));
  onTestFinished(remove);
  return remove;
};
