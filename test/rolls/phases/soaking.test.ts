import { expect, test } from 'vitest';
import { endingOf, fails, inspectionOf, inTurn, planOf, Run } from '../support.ts';

const well = { restarted: [], complaints: [] };
const ailing = { ...well, complaints: ['not ready'] };
const served = (requests, errors) => ({ ...well, served: { requests, errors } });
const soak = (vitals, answers = {}) => new Run({ vitals, ...answers }, { soak: '10s' });

test.each([
  ['two complaints in a row', [ailing, ailing, well, ailing, ailing, well], 'succeeded'],
  ['three', [ailing, ailing, ailing, well], 'rolledBack'],
  ['complaints that begin at its end', [...Array(9).fill(well), ailing], 'rolledBack'],
  ['a death', [well, { ...well, restarted: ['kine'] }, well], 'rolledBack'],
  ['few errors', [served(0, 0), served(19, 19)], 'succeeded'],
  ['a small share of errors', [served(0, 0), served(1000, 50)], 'succeeded'],
  ['a large one', [served(0, 0), served(1000, 51)], 'rolledBack'],
])('a soak with %s', (_, looks, outcome) => {
  expect(soak(inTurn(...looks)).report().outcome).toBe(outcome);
});

test('errors that the old slot had too are no evidence', () => {
  const run = soak(inTurn(served(0, 0), served(1000, 200)), {
    inspect: inspectionOf([], { errorRate: 0.2 }),
  });
  expect(run.report().outcome).toBe('succeeded');
});

test('time in which the slot could not be seen is reported as blind', () => {
  expect(soak(fails('Unreachable')).report()).toMatchObject({
    outcome: 'succeeded',
    soak: { samples: 0, blindSeconds: 10 },
    warnings: [expect.stringContaining('could not be watched for 10s')],
  });
});

test('the rollback is a roll of its own, which undoes only this one', () => {
  const run = soak(ailing, {
    plan: inTurn(planOf('v1.33.4', 'v1.33.5'), planOf('v1.33.5', 'v1.33.4')),
    retire: endingOf('succeeded'),
  });
  expect(run.report()).toMatchObject({
    id: 'r1',
    toVersion: 'v1.33.5',
    error: expect.stringContaining('back on v1.33.4'),
    legs: [{}, { action: 'rollback' }],
  });
  expect(run.sent.findLast(({ verb }) => verb === 'plan').input).toMatchObject({
    id: 'r1--2',
    undoes: 'r1',
    request: { rollback: true },
  });
});

test('a soak that its scheduler has missed is made up for, and says so', () => {
  const run = soak(well).until('soak');
  run.now += 60_000;
  expect(run.takeOver().report().soak).toMatchObject({ samples: 11, blindSeconds: 10 });
});
