import { expect, test } from 'vitest';
import { Tally } from '../../../shared/kube/load/tally.ts';
import { countUpgrade, resumed } from './count.ts';
import { noCount, rowsOf } from './rows.ts';

/** Counts one upgrade, and returns the count as it was last saved. */
async function counted(before, upgrade) {
  const [tally, stop, count] = [new Tally(), new AbortController(), { ...before }];
  const load = { tally, finish: async () => tally.take(), abandon() {} };
  let saved;
  const save = () => {
    saved = { ...count };
  };
  const options = {
    count,
    load,
    save,
    signal: stop.signal,
    upgrade: () => upgrade(tally, stop, () => saved),
  };
  const error = await countUpgrade(options).catch((reason) => reason);
  return { ...saved, ...(error && { error: error.message }) };
}

test('a failure in a run that was stopped is still counted after the next run', async () => {
  const { error, ...stopped } = await counted(noCount, async (tally, stop) => {
    await Promise.resolve();
    tally.failed('writer', 'reset');
    stop.abort(new Error('stopped'));
    tally.failed('writer', 'the interruption has reached the server');
    await new Promise(() => {});
  });
  expect(error).toBe('stopped');
  expect(await counted(stopped, async (tally) => tally.watchEnded())).toEqual({
    ...noCount,
    upgrades: 1,
    cutShort: 1,
    failed: 1,
    endedWatches: 1,
  });
});

test('a failure is saved while the upgrade still runs, in case the run is killed', async () => {
  const count = await counted(noCount, async (tally, _, saved) => {
    tally.failed('writer', 'reset');
    await expect.poll(saved, { timeout: 20_000 }).toMatchObject({ failed: 1, cutShort: 1 });
  });
  expect(count).toEqual({ ...noCount, upgrades: 1, failed: 1 });
});

test('an upgrade that fails is counted as such, and ends its side', async () => {
  const count = await counted(noCount, () => Promise.reject(new Error('aborted')));
  expect(count).toEqual({ ...noCount, failedUpgrades: 1, error: 'aborted' });
});

test('counts go on only for the same source', () => {
  const count = { ...noCount, upgrades: 7, source: 'a' };
  expect([resumed(count, 'a'), resumed(count, 'b')]).toEqual([count, { ...noCount, source: 'b' }]);
});

test.each([
  [{ upgrades: 100 }, 100, 'goal'],
  [{ upgrades: 99 }, 100, 'only 99 of 100 upgrades'],
  [{ upgrades: 100 }, 7, 'only 7 of 100 upgrades of the baseline'],
  [{ upgrades: 3, failed: 1 }, 100, 'MISSED'],
  [{ upgrades: 100, endedWatches: 1 }, 100, 'MISSED'],
  [{ upgrades: 100, failedUpgrades: 1 }, 100, 'MISSED'],
])("%j beside %i of the baseline's upgrades is: %s", (ours, upgrades, verdict) => {
  const counts = {
    'one-host etcd terminate': { ...noCount, ...ours },
    'haproxy etcd terminate': { ...noCount, upgrades, failed: 5, endedWatches: 9 },
  };
  expect(rowsOf(counts)).toMatchObject([{ verdict }]);
});
