import { expect, test } from 'vitest';
import { progressOf } from '../../../services/roll-scheduler/api/status.ts';
import { finish } from '../../../services/roll-scheduler/operations/moves.ts';
import { operationFor, rotationFor } from '../../../shared/contract/operation.ts';

const request = { id: 'r1', kind: 'cluster', version: 'v1.37.3', reversible: true, reason: 'spring' };
const queued = (operation) => ({
  cluster: 'prod',
  host: 'north',
  operation,
  position: { step: 'queued' },
  findings: {},
});
const reportOf = (operation, outcome) =>
  finish(queued(operation), outcome, undefined, { now: 0 }).position.report;

test('a report that has not succeeded says what was asked for, also before there was a plan', () => {
  const file = { spec: { version: 'v1.36.8' }, generation: 2 };
  expect(
    [
      operationFor(request),
      { ...operationFor({ id: 'r1', kind: 'cluster' }), file },
      rotationFor({ id: 'r1', of: 'ca', finish: true }),
    ].map((each) => reportOf(each, 'refused').asked),
  ).toEqual([{ version: 'v1.37.3', reversible: true }, { version: 'v1.36.8' }, { of: 'ca', finish: true }]);
  expect(reportOf(operationFor(request), 'succeeded')).not.toHaveProperty('asked');
});

test('the status says what a roll is for, and which slot is the new one', () => {
  const roll = queued(operationFor(request));
  expect(progressOf(roll)).toMatchObject({
    intent: { asked: { version: 'v1.37.3' }, reason: 'spring' },
    newSlot: undefined,
  });
  expect(progressOf({ ...roll, findings: { to: 'b', toVersion: 'v1.37.3' } }).newSlot).toEqual({
    name: 'b',
    host: 'north',
    version: 'v1.37.3',
  });
});
