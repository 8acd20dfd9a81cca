import { expect, test } from 'vitest';
import { goOn } from '../../../services/roll-scheduler/operations/machine.ts';
import { steer } from '../../../services/roll-scheduler/operations/steer.ts';
import { bounds, fails, inTurn, planOf, Run } from '../support.ts';

const serving = {
  name: 'prod',
  distribution: 'kubernetes',
  version: 'v1.33.4',
  store: { kind: 'etcd' },
  front: 'terminate',
};
const description = { spec: serving, front: { port: 6443 } };

function applying(changes, { answers, allowDowngrade = false } = {}) {
  const file = { spec: { ...serving, ...changes }, generation: 4, allowDowngrade };
  const operation = { id: 'r1', kind: 'upgrade', options: {}, target: {}, file };
  return new Run({ describe: description, update: {}, ...answers }, { operation });
}

function tell(run, orders) {
  const world = { now: run.now, bounds };
  const turned = steer(run.roll, orders, world);
  return turned && Object.assign(run, goOn(turned, world));
}

test('a file that already serves when its turn comes starts nothing', () => {
  const run = applying({});
  expect(run.report()).toMatchObject({ outcome: 'succeeded', withoutRoll: true, generation: 4 });
  expect(run.verbs).toEqual(['describe']);
});

test('a file that by then differs only in its labels is applied without a roll', () => {
  const run = applying({ labels: { env: 'prod' } });
  expect(run.report()).toMatchObject({ outcome: 'succeeded', withoutRoll: true });
  expect(run.inputOf('update')).toMatchObject({ labels: { env: 'prod' } });
});

test.each([
  [{ version: 'v1.33.5' }, { version: 'v1.33.5' }],
  [{ sans: ['prod.example'] }, {}],
])('the change %j rolls, with the target %j', (changes, target) => {
  const run = applying(changes);
  expect(run.report()).toMatchObject({ outcome: 'succeeded', from: 'a', generation: 4 });
  expect(run.inputOf('plan').operation.target).toEqual(target);
});

test('a file that an earlier roll has made a downgrade is refused, unless that was allowed', () => {
  const older = { version: 'v1.33.3' };
  expect(applying(older).report()).toMatchObject({ outcome: 'refused', errorCode: 'Downgrade' });
  expect(applying(older, { allowDowngrade: true }).report().outcome).toBe('succeeded');
});

test('a file is refused if the version has changed while its roll waited', () => {
  const run = applying({ version: 'v1.33.5' }, { answers: { plan: planOf('v1.33.6', 'v1.33.5') } });
  expect(run.report()).toMatchObject({ outcome: 'refused', errorCode: 'UnexpectedVersion' });
});

test('the comparison waits for a host that is away', () => {
  const run = applying({}, { answers: { describe: inTurn(fails('Unreachable'), description) } });
  expect(run.report().outcome).toBe('succeeded');
  expect(run.verbs).toEqual(['describe', 'describe']);
});

test.each(['queued', 'compare', 'probe', 'plan', 'awaitIdle'])(
  'a later generation replaces a roll at %s',
  (step) => {
    const run = applying({ sans: ['prod.example'] });
    if (step === 'queued') run.roll.position = { step };
    expect(tell(run.until(step), { generation: 4 })).toBeUndefined();
    expect(tell(run, { generation: 5 }).report()).toMatchObject({
      outcome: 'refused',
      errorCode: 'Superseded',
    });
    expect(run.verbs).not.toContain('place');
  },
);

test.each(['place', 'commit', 'conclude'])('a roll at %s has started, and goes on', (step) => {
  expect(tell(applying({ sans: ['prod.example'] }).until(step), { generation: 5 })).toBeUndefined();
});

test.each([
  ['place', 'failed'],
  ['retire', 'failed'],
  ['conclude', 'succeeded'],
])('a recovery on another host does not wait for a roll at %s, which is reported as %s', (step, outcome) => {
  const run = new Run().until(step);
  expect(tell(run, { nextHost: 'alpha' })).toBeUndefined();
  expect(tell(run, { nextHost: 'beta' }).roll.position.report.outcome).toBe(outcome);
});
