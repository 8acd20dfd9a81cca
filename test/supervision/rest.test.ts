import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { lookMs, Rest } from '../../services/slot-placer/upkeep/rest.ts';
import { Layout } from '../../shared/host/layout.ts';
import { findProcess, ownProcesses, registerPid } from '../../shared/host/processes.ts';
import { identify } from '../../shared/system/procfs.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { tether } from '../../shared/system/tethers.ts';
import { startProcess, tempDir } from '../support/basics.ts';

/** A round of upkeep begins at this time, long after a new `Rest` has stopped being alert. */
const round = 1e9;

async function resting(spec = {}) {
  const instance = identify((await startProcess('sleep', ['600'])).pid);
  const record = { activeSlot: 'a', slots: { a: { spec: { store: {}, ...spec } } }, members: [{ instance }] };
  const rest = new Rest();
  rest.look([], round);
  rest.begin(record, round);
  return { rest, record, instance };
}

test('a cluster that is in order rests until the next round, unless its record changes', async () => {
  const { rest, record } = await resting();
  rest.look([record], round + 9000);
  expect([9999, 10_000].map((ms) => rest.includes(record, round + ms))).toEqual([true, false]);
  expect(rest.includes({ ...record }, round)).toBe(false);
});

test.each([{ store: { dsnFile: '/dsn' } }, { backup: { every: '3s' } }])(
  'with %j it rests for only 2 s',
  async (spec) => {
    const { rest, record } = await resting(spec);
    expect([1999, 2000].map((ms) => rest.includes(record, round + ms))).toEqual([true, false]);
  },
);

test("a member's death ends the rest at the next look", async () => {
  const { rest, record, instance } = await resting();
  await awaitExit(instance, 0);
  rest.look([record], round + 2000);
  expect(rest.includes(record, round + 2000)).toBe(false);
});

test('members are polled unless all are tethered, and a replica always is', async () => {
  const { rest, record, instance } = await resting();
  expect(rest.pauseMs([record], round)).toBe(lookMs);
  tether(instance, new Promise(() => {}));
  expect(rest.pauseMs([record], round)).toBeGreaterThanOrEqual(2000);
  expect(rest.pauseMs([Object.assign(record, { replica: {} })], round)).toBe(lookMs);
});

test("the search for one process reads no other's entry", () => {
  const layout = new Layout(tempDir());
  registerPid(layout, 'relay', process.pid);
  writeFileSync(layout.path('run', 'old-relay.1.json'), '{"format":99}');
  expect(findProcess(layout, 'relay').pid).toBe(process.pid);
  expect(() => ownProcesses(layout)).toThrow(/format 99/);
});
