import { expect, test } from 'vitest';
import { changesBetween, needsRoll } from '../../services/roll-scheduler/operations/changes.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const placed = { host: 'alpha', port: 6443, bindAddress: '127.0.0.1', advertiseAddress: '192.0.2.1' };
const changes = (wanted, serving = {}) =>
  changesBetween({ ...minimalSpec, ...serving }, placed, { ...minimalSpec, ...wanted });

test('spelling out a default, or what was chosen for the cluster, changes nothing', () => {
  const stack = ['scheduler', 'controllerManager', 'server', 'front', 'store'];
  expect(changes({ ...placed, front: 'passthrough', stack, labels: {}, args: { apiserver: [] } })).toEqual(
    [],
  );
});

test('leaving out the host, the port or an address keeps it', () => {
  expect(changes({}, placed)).toEqual([]);
});

test('leaving out the front keeps it, whichever it is', () => {
  for (const front of [undefined, 'passthrough', 'terminate']) expect(changes({}, { front })).toEqual([]);
  expect(changes({ front: 'terminate' })).toEqual([{ field: 'front', from: 'passthrough', to: 'terminate' }]);
});

test('each field that is added, changed or removed is listed with both values', () => {
  expect(
    changes({ version: 'v1.34.3', args: { scheduler: ['--v=2'] } }, { labels: { tier: 'gold' } }),
  ).toEqual([
    { field: 'version', from: 'v1.33.4', to: 'v1.34.3' },
    { field: 'labels.tier', from: 'gold', to: undefined },
    { field: 'args.scheduler', from: undefined, to: ['--v=2'] },
  ]);
});

test.each([['host', { host: 'beta' }, 'it is alpha, and cannot become beta']])(
  '%s cannot change',
  (field, wanted, words) => {
    expect(thrownBy(() => changes(wanted))).toEqual({
      code: 'BadSpec',
      message: `${field} is fixed for the life of prod: ${words}`,
    });
  },
);

test('labels and idle settings change without a roll', () => {
  const found = changes({ labels: { version: 'two' }, idle: { bound: '1m' } });
  expect(found).toHaveLength(2);
  expect(needsRoll(found)).toBe(false);
});

test.each([
  { version: 'v1.33.5' },
  { store: { kind: 'etcd' } },
  { store: { kind: 'kine', dsnFile: '/dsn' } },
  { store: { kind: 'kine', version: '18' } },
  { store: { kind: 'kine', kineVersion: 'v0.17.8' } },
  { port: 7443 },
  { bindAddress: '0.0.0.0' },
  { advertiseAddress: '192.0.2.2' },
  { args: { apiserver: ['--v=2'] } },
  { stack: ['store', 'front', 'server'] },
])('%j takes a roll', (wanted) => {
  expect(needsRoll(changes({ ...wanted, labels: { tier: 'gold' } }))).toBe(true);
});
