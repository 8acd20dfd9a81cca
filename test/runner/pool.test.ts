import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { runPool } from './pool.ts';

test('two jobs run at once, none before its installer has ended, and a job that must run alone does', async () => {
  const job = (name, more = {}) => ({ name, command: [], checks: [], after: [], ...more });
  const installer = job('installer');
  const after = [installer];
  const jobs = [
    installer,
    job('real', { after }),
    job('quick'),
    job('chaos', { after, alone: true }),
    job('last'),
  ];
  const running = new Map();
  const done = runPool(jobs, 2, ({ name }) => new Promise((end) => running.set(name, end)));

  async function runningAfter(name) {
    running.get(name)();
    running.delete(name);
    await nextTurn();
    return [...running.keys()];
  }
  expect([...running.keys()]).toEqual(['installer', 'quick']);
  expect(await runningAfter('installer')).toEqual(['quick', 'real']);
  expect(await runningAfter('quick')).toEqual(['real']);
  expect(await runningAfter('real')).toEqual(['chaos']);
  expect(await runningAfter('chaos')).toEqual(['last']);
  expect(await runningAfter('last')).toEqual([]);
  await done;
});
