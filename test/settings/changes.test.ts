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

test('host cannot change, and the refusal says what moves a cluster', () => {
  expect(thrownBy(() => changes({ host: 'beta' }))).toEqual({
    code: 'BadSpec',
    message:
      'host: prod is on alpha, and this field does not move it to beta. Write `hosts: [beta]` instead, or run `baton move prod --to beta`',
  });
});

test("an external etcd's endpoints can change only if one of them stays", () => {
  const [one, two] = ['https://192.0.2.1:2379', 'https://192.0.2.2:2379'];
  const at = (external) => ({ store: { kind: 'etcd', external } });
  expect(changes(at({ endpoints: [one] }), at({ endpoint: one }))).toEqual([]);
  expect(changes(at({ endpoints: [one, two] }), at({ endpoint: one }))).toEqual([
    { field: 'store.external.endpoints', from: [one], to: [one, two] },
  ]);
  expect(() => changes(at({ endpoint: two }), at({ endpoint: one }))).toThrow(`keep at least one of ${one}`);
});

test('each limit is a change of its own, which takes a roll', () => {
  const found = changes({ resources: { server: { memory: '2Gi' } } });
  expect(found).toEqual([{ field: 'resources.server.memory', from: undefined, to: '2Gi' }]);
  expect(needsRoll(found)).toBe(true);
});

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
