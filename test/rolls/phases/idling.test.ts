import { expect, test } from 'vitest';
import { fails, idle, inspectionOf, inTurn, planOf, Run, working } from '../support.ts';

const planWith = (settings) => planOf('v1.33.4', 'v1.33.5', { idle: settings });

test('a bound of 0s skips the wait, and the report has no idle fields', () => {
  const run = new Run({ awaitIdle: working }, { idleBound: '0s' });
  expect(run.report()).not.toHaveProperty('idleSeconds');
  expect(run.verbs).not.toContain('awaitIdle');
});

test('a cluster without nodes is idle', () => {
  const run = new Run({ inspect: inspectionOf([]), awaitIdle: working });
  expect(run.report()).toMatchObject({ outcome: 'succeeded', nodes: 0, idleSeconds: 0, idleDeferred: false });
  expect(run.verbs).not.toContain('awaitIdle');
});

test('a waiting roll names the pods, when it will go on, and how to skip the wait', () => {
  const run = new Run({ awaitIdle: working }).until('awaitIdle').answer();
  expect(run.phase).toBe('idling');
  expect(run.roll.reason).toMatch(
    /jobs\/build-1, jobs\/build-2 and 5 more.*goes on at 2030-01-01T00:30:04.*--idle-bound 0s/,
  );
});

test('a roll goes on when the pods have finished, and reports how long that took', () => {
  const run = new Run({ awaitIdle: inTurn(working, working, idle) });
  expect(run.report()).toMatchObject({ outcome: 'succeeded', idleSeconds: 3, idleDeferred: false });
});

test.each([
  ['the default bound', undefined, undefined, 1800],
  ["the cluster file's bound", '20s', undefined, 20],
  ["the request's bound, which beats the file's", '0s', '5s', 5],
])('a roll goes on over working pods at %s', (_, bound, idleBound, idleSeconds) => {
  const run = new Run({ plan: planWith({ bound }), awaitIdle: working }, { idleBound });
  expect(run.report()).toMatchObject({ outcome: 'succeeded', idleSeconds, idleDeferred: true });
});

test('no watch for pods is asked to outlast the bound', () => {
  const { sent } = new Run({ awaitIdle: working }, { idleBound: '3s' }).until('done');
  const waits = sent.filter(({ verb }) => verb === 'awaitIdle').map(({ input }) => input.waitMs);
  expect(waits).toEqual([0, 2000, 1000]);
});

test.each([
  ['that ended by itself', [working, idle]],
  ['that reached its bound', [working]],
])('a node that joined during a wait %s is checked for skew', (_, pods) => {
  const inspect = inTurn(inspectionOf(['v1.33.4']), inspectionOf(['v1.33.4', 'v1.34.0']));
  const run = new Run({ inspect, awaitIdle: inTurn(...pods) }, { idleBound: '5s' });
  expect(run.report()).toMatchObject({ outcome: 'refused', errorCode: 'VersionSkew' });
  expect(run.verbs).not.toContain('place');
});

test('pods that cannot be listed are not taken to be idle', () => {
  const run = new Run({ awaitIdle: fails('NotAnswering', 'the pods cannot be listed') }, { idleBound: '5s' });
  expect(run.until('awaitIdle').answer().roll.reason).toContain('the pods cannot be listed');
  expect(run.report()).toMatchObject({ idleSeconds: 5, idleDeferred: true });
});

test("the cluster file's selector chooses the pods, and a bad one refuses the roll", () => {
  const run = new Run({ plan: planWith({ selector: 'app in (' }), awaitIdle: fails('BadSpec') });
  expect(run.report()).toMatchObject({ outcome: 'refused', errorCode: 'BadSpec' });
  expect(run.inputOf('awaitIdle').selector).toBe('app in (');
});
