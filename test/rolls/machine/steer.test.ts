import { expect, test } from 'vitest';
import { goOn } from '../../../services/roll-scheduler/operations/machine.ts';
import { steer, waitOf } from '../../../services/roll-scheduler/operations/steer.ts';
import { bounds, fails, healthyHost, inTurn, iso, planOf, Run, start, working } from '../support.ts';

const paused = { keepPaused: { kubeconfig: '/preview' }, checkWatches: {} };

/** Whether the orders changed the roll's course. */
function tell(run, orders) {
  const world = { now: run.now, bounds };
  const turned = steer(run.roll, orders, world);
  if (turned) Object.assign(run, goOn(turned, world));
  return Boolean(turned);
}

const say = (run, verb) => tell(run, { decision: { verb, during: waitOf(run.roll) } });

test.each([
  ['probe', 'refused'],
  ['awaitIdle', 'refused'],
  ['place', 'aborted'],
  ['paused', 'aborted'],
])('an abort at %s ends the roll as %s', (step, outcome) => {
  const run = new Run(paused, { pause: true }).until(step);
  say(run, 'abort');
  expect(run.report()).toMatchObject({ outcome, errorCode: 'Cancelled' });
  expect(run.verbs).not.toContain('commit');
});

test.each(['commit', 'switch', 'retire'])('nothing turns a roll at %s', (step) => {
  const run = new Run().until(step);
  expect([say(run, 'abort'), tell(run, { urgentBehind: true })]).toEqual([false, false]);
});

test('a promote that ends the wait for pods does not also end the pause', () => {
  const run = new Run({ ...paused, awaitIdle: working }, { pause: true }).until('awaitIdle');
  const orders = { decision: { verb: 'promote', during: waitOf(run.roll) } };
  expect(tell(run, orders)).toBe(true);
  expect(tell(run.until('paused'), orders)).toBe(false);
  say(run, 'promote');
  expect(run.report()).toMatchObject({ outcome: 'succeeded', skipped: ['window', 'idleWait'] });
});

test('a roll whose window closes while pods work waits for the next', () => {
  const windows = [{ from: '00:00', to: '00:01', timeZone: 'UTC' }];
  const run = new Run(
    {
      probe: { windows },
      plan: planOf('v1.33.4', 'v1.33.5', { windows }),
      inspect: { ...healthyHost.inspect, windows },
      awaitIdle: working,
    },
    { idleBound: '2m' },
  );
  run.until('abort').until('probe').answer();
  expect(run.roll.reason).toContain(`until ${iso(start + 864e5)}`);
  run.now = start + 864e5;
  expect(run.report().outcome).toBe('succeeded');
  expect(run.verbs.filter((verb) => verb === 'place')).toHaveLength(1);
});

test('so does one that is given a window while pods work', () => {
  const windows = [{ from: '12:00', to: '13:00', timeZone: 'UTC' }];
  const run = new Run(
    { inspect: inTurn(healthyHost.inspect, { ...healthyHost.inspect, windows }), awaitIdle: working },
    { idleBound: '2m' },
  );
  run.until('abort').until('probe');
  expect(run.verbs).not.toContain('place');
});

test('a roll across minors that is called off stays at the minor that it has reached', () => {
  const plan = inTurn(planOf('v1.32.3', 'v1.33.4'), planOf('v1.33.4', 'v1.34.3'));
  const run = new Run({ plan }, { version: 'v1.34.3', acrossMinors: true }).until('conclude').until('probe');
  say(run, 'abort');
  expect(run.report()).toMatchObject({ outcome: 'aborted', fromVersion: 'v1.32.3', toVersion: 'v1.33.4' });
});

test('so does one that is called off in the soak of its first minor', () => {
  const answers = { plan: planOf('v1.32.3', 'v1.33.4'), vitals: { restarted: [], complaints: [] } };
  const run = new Run(answers, { version: 'v1.34.3', acrossMinors: true, soak: '1m' }).until('soak');
  say(run, 'abort');
  say(run.until('probe'), 'abort');
  expect(run.report()).toMatchObject({ outcome: 'aborted', toVersion: 'v1.33.4' });
});

test('a pressing roll goes ahead only of one that waits for a window, also while its host is silent', () => {
  const run = new Run({ probe: { windows: [{ from: '12:00', to: '13:00', timeZone: 'UTC' }] } });
  expect(tell(run, { pressingBehind: true })).toBe(false);
  expect(tell(run.answer().answer(fails('Unreachable')), { pressingBehind: true })).toBe(true);
  expect(run.step).toBe('queued');
});
