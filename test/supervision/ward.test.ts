import { expect, test } from 'vitest';
import { Ward } from '../../cli/supervisor/ward.ts';
import { Layout } from '../../shared/host/layout.ts';
import { registerPid } from '../../shared/host/processes.ts';
import { tempDir } from '../support/basics.ts';

/** The pause before each start of a process that lives for the given times. */
function pauses(lifetimes) {
  const ward = new Ward(new Layout(tempDir()), 'slot-placer');
  let now = 0;
  return lifetimes.map((lifetime) => {
    const diedAt = now;
    while (!ward.isDue(now)) now += 250;
    ward.tried(now);
    const pause = now - diedAt;
    now += lifetime;
    return pause;
  });
}

test('a process that keeps failing is started ever more slowly, up to a bound', () => {
  expect(pauses(Array(10).fill(500))).toEqual([0, 250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
});

test('one that has run for a while is started at once', () => {
  expect(pauses([500, 500, 5000, 500])).toEqual([0, 250, 500, 0]);
});

test('one that something else has started is left alone', () => {
  const layout = new Layout(tempDir());
  const ward = new Ward(layout, 'slot-placer');
  expect(ward.isDue()).toBe(true);
  registerPid(layout, 'slot-placer', process.pid);
  expect(ward.isDue()).toBe(false);
});
