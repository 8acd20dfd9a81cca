import { expect, test } from 'vitest';
import { fails, Run } from '../support.ts';

const spec = { name: 'prod', distribution: 'kubernetes', version: 'v1.33.4', store: { kind: 'etcd' } };
const create = { id: 'r1', kind: 'create', spec, repair: false };
const purge = { id: 'r1', kind: 'delete', purge: true, incarnation: 'one' };
const recover = { id: 'r1', kind: 'recreate', source: { backup: '/backups/1', withData: false } };

test.each([
  ['create', create, {}, 'creating', { action: 'create', toVersion: 'v1.33.4' }],
  ['delete', purge, {}, 'deleting', { action: 'delete' }],
  ['recreate', recover, { version: 'v1.33.4' }, 'restoring', { action: 'recover', toVersion: 'v1.33.4' }],
])(
  'a %s is one command, which a scheduler that takes over sends again',
  (verb, operation, output, phase, facts) => {
    const run = new Run({ [verb]: output }, { operation });
    const first = run.command;
    expect([run.takeOver().phase, run.command]).toEqual([phase, first]);
    expect(run.report()).toMatchObject({ outcome: 'succeeded', ...facts });
    expect(run.verbs).toEqual([verb]);
  },
);

test.each([
  ['Busy', 'refused'],
  ['GateFailed', 'failed'],
  ['Unreachable', 'failed'],
])('a create that gives %s is reported as %s', (errorCode, outcome) => {
  expect(new Run({ create: fails(errorCode) }, { operation: create }).report()).toMatchObject({
    outcome,
    errorCode,
  });
});

test('a cluster that is gone has been purged, but not stopped', () => {
  const outcomeOf = (operation) =>
    new Run({ delete: fails('UnknownCluster') }, { operation }).report().outcome;
  expect([outcomeOf(purge), outcomeOf({ ...purge, purge: false })]).toEqual(['succeeded', 'refused']);
});
