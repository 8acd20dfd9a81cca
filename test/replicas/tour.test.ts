// A change of slot, carried over three replicas.

import { expect, test } from 'vitest';
import { replicaVerbs } from '../../shared/contract/host-replicas.ts';
import { fails } from '../rolls/support.ts';
import { applying, Hosts, request } from './scripted-hosts.ts';

const three = () => new Hosts(['a', 'b', 'c']);
const patch = request({ version: 'v1.36.2' });
const minor = request({ version: 'v1.37.1' });
const rotation = { id: 'r1', kind: 'rotate', of: 'ca', finish: false, options: {} };
const abort = { decision: { verb: 'abort', during: '', by: 'ann' } };
const legsOf = ({ legs }) => legs.map(({ host, toVersion, outcome }) => `${host} ${toVersion} ${outcome}`);

test('a cluster on one host is asked nothing about replicas', () => {
  const hosts = new Hosts(['a']);
  expect(hosts.run(patch)).not.toHaveProperty('hosts');
  expect(hosts.log('examine', 'offer', 'pack')).toEqual([]);
});

test('an upgrade rolls each replica under its own id, the leading one last, with one backup and one report', () => {
  const hosts = three();
  const report = hosts.run(minor);
  expect(report).toMatchObject({
    outcome: 'succeeded',
    fromVersion: 'v1.36.1',
    toVersion: 'v1.37.1',
    hosts: ['a', 'b', 'c'],
  });
  expect(legsOf(report)).toEqual(['b v1.37.1 succeeded', 'c v1.37.1 succeeded', 'a v1.37.1 succeeded']);
  const plans = hosts.sent
    .filter(({ verb }) => verb === 'plan')
    .map(({ input }) => `${input.id} ${input.operation.kind}`);
  expect(plans).toEqual(['r1 upgrade', 'r1--2 match', 'r1--3 match']);
  expect(hosts.log('backUp')).toEqual(['backUp b']);
});

test('for a minor, each host fetches its newest patch first, and all follow the replica that leads', () => {
  const hosts = three();
  expect(legsOf(hosts.run(request({ version: '1.37' })))).toEqual(
    ['b', 'c', 'a'].map((host) => `${host} v1.37.7 succeeded`),
  );
  const offers = hosts.sent.filter(({ verb }) => verb === 'offer');
  expect(offers.map(({ input }) => replicaVerbs.offer.input.parse(input).minor)).toEqual([
    '1.37',
    '1.37',
    '1.37',
  ]);
});

test('no host fetches the older patch that a file with a channel names', () => {
  const hosts = three();
  expect(hosts.run(applying({ version: 'v1.36.0', channel: '1.36', sans: ['a.test'] })).toVersion).toBe(
    'v1.36.1',
  );
  const offers = hosts.sent.filter(({ verb }) => verb === 'offer');
  expect(offers.map(({ input }) => input.spec.version)).toEqual(['v1.36.1', 'v1.36.1', 'v1.36.1']);
});

test('a restart visits every replica, although none differs', () => {
  expect(
    three()
      .run(request())
      .legs.map(({ host }) => host),
  ).toEqual(['b', 'c', 'a']);
});

test('every replica reaches one minor before any goes to the next', () => {
  const report = three().run(request({ version: 'v1.38.1', acrossMinors: true }));
  expect(report).toMatchObject({ outcome: 'succeeded', fromVersion: 'v1.36.1', toVersion: 'v1.38.1' });
  expect(report.legs.map(({ toVersion }) => toVersion[4]).join('')).toBe('777888');
});

test('every replica accepts a new key before any uses it', () => {
  const hosts = three();
  expect(hosts.run(rotation).legs.map((leg) => leg.rotation?.stage ?? 'match')).toEqual([
    'accept',
    'match',
    'match',
    'issue',
    'match',
    'match',
  ]);
});

test('a host that lacks the programs refuses before any change', () => {
  const hosts = three();
  hosts.faults['offer c'] = fails('ProgramUnavailable', 'no kube-apiserver');
  expect(hosts.run(patch)).toMatchObject({ outcome: 'refused', error: 'on host c: no kube-apiserver' });
  expect(hosts.log('plan')).toEqual([]);
});

test('a failure on the second replica takes the first one back', () => {
  const hosts = three();
  hosts.faults['place c'] = fails('GateFailed', 'it did not start');
  const report = hosts.run(patch);
  expect(report).toMatchObject({
    outcome: 'rolledBack',
    errorCode: 'GateFailed',
    error: 'on host c: it did not start. prod was rolled back to v1.36.1',
  });
  expect(legsOf(report)).toEqual(['b v1.36.2 succeeded', 'c v1.36.2 aborted', 'b v1.36.1 succeeded']);
  expect(hosts.sent.findLast(({ verb }) => verb === 'plan').input.operation.undoes).toBe('r1');
  expect(hosts.versions).toEqual(['v1.36.1', 'v1.36.1', 'v1.36.1']);
});

test('a slot that goes bad in the last soak takes all replicas back', () => {
  const hosts = three();
  hosts.faults['vitals a'] = { restarted: ['kube-apiserver'], complaints: [] };
  const report = hosts.run(request({ version: 'v1.36.2', soak: '2s' }));
  expect(report).toMatchObject({ outcome: 'rolledBack', errorCode: 'SoakFailed' });
  expect(hosts.versions).toEqual(['v1.36.1', 'v1.36.1', 'v1.36.1']);
});

test('a restart that fails on the second replica has nothing to undo', () => {
  const hosts = three();
  hosts.faults['place c'] = fails('GateFailed');
  expect(hosts.run(request())).toMatchObject({ outcome: 'aborted', errorCode: 'GateFailed' });
  expect(hosts.log('plan')).toEqual(['plan b', 'plan c']);
});

test('a minor that fails on the second replica stays, and the next roll completes it first', () => {
  const hosts = three();
  hosts.faults['place c'] = fails('GateFailed', 'it did not start');
  expect(hosts.run(minor)).toMatchObject({
    outcome: 'failed',
    error:
      'on host c: it did not start. The change has reached b (v1.37.1), and not a (v1.36.1), c (v1.36.1). prod serves on like this, ' +
      'within the skew policy. When the cause is gone, `baton roll prod` brings the others to the same state',
  });
  hosts.faults = {};
  expect(
    hosts.run({ ...applying({ version: 'v1.37.1' }), id: 'r2' }, 'b').legs.map(({ host }) => host),
  ).toEqual(['c', 'a']);
  expect(hosts.versions).toEqual(['v1.37.1', 'v1.37.1', 'v1.37.1']);
});

test("a request may expect the version of the replicas that are left over, as a fleet's does", () => {
  const hosts = three();
  hosts.faults['place c'] = fails('GateFailed', 'it did not start');
  hosts.run(minor);
  hosts.faults = {};
  const again = request({ id: 'r2', version: 'v1.37.1', expectVersion: 'v1.36.1' });
  expect(hosts.run(again, 'b').outcome).toBe('succeeded');
  expect(hosts.versions).toEqual(['v1.37.1', 'v1.37.1', 'v1.37.1']);
});

test('an abort between two replicas takes the first one back', () => {
  const hosts = three().begin(patch).untilNext('commit', 'b');
  hosts.orders = abort;
  expect(hosts.report()).toMatchObject({ outcome: 'rolledBack', errorCode: 'Cancelled' });
  expect(hosts.log('commit')).toEqual(['commit b', 'commit b']);
});

test('a rollback that goes first ends the tour, and then needs only the replica that had changed', () => {
  const hosts = three().begin(patch).untilNext('inspect', 'c');
  hosts.orders = { urgentBehind: true };
  expect(hosts.report()).toMatchObject({ outcome: 'failed', errorCode: 'Cancelled' });
  hosts.orders = undefined;
  expect(legsOf(hosts.run(request({ id: 'r2', rollback: true })))).toEqual(['b v1.36.1 succeeded']);
});

test('a tour that has changed nothing goes back to the queue for a repair', () => {
  const hosts = three().begin(patch).untilNext('inspect', 'b');
  hosts.orders = { urgentBehind: true };
  expect(hosts.step().roll).toMatchObject({
    position: { step: 'queued' },
    operation: patch,
    tour: undefined,
  });
});

test('a silent replica is marked behind before the first roll, and catches up when it is back', () => {
  const hosts = three();
  hosts.down.add('c');
  expect(hosts.run(patch)).toMatchObject({
    outcome: 'succeeded',
    warnings: [expect.stringContaining('host c is behind')],
  });
  expect(hosts.log('markBehind', 'plan')).toEqual(['markBehind c', 'plan b', 'plan a']);
  hosts.run(request({ id: 'r2' }));
  expect(hosts.log('markBehind')).toHaveLength(2);

  hosts.down.clear();
  expect(hosts.run({ id: 'r3', kind: 'catchUp', options: {} })).toMatchObject({
    outcome: 'succeeded',
    action: 'catchUp',
  });
  expect(hosts.states.c).toBe('serving');
  expect(hosts.versions).toEqual(['v1.36.2', 'v1.36.2', 'v1.36.2']);
});

test.each([
  ['an upgrade', patch],
  ['a rotation', rotation],
])('a replica that is silent for a few looks still takes part in %s', (_, operation) => {
  const hosts = three();
  hosts.down.add('a');
  hosts.begin(operation, 'b').until(() => hosts.log('examine').length >= 12);
  hosts.down.clear();
  expect(hosts.report().outcome).toBe('succeeded');
  expect(hosts.log('markBehind')).toEqual([]);
});

test.each(['probe', 'plan', 'place', 'retire'])(
  'a follower that dies at %s is left behind, and the others go on',
  (verb) => {
    const hosts = three().begin(patch).untilNext(verb, 'c');
    hosts.down.add('c');
    expect(hosts.report().outcome).toBe('succeeded');
    expect(hosts.states).toEqual({ a: 'serving', b: 'serving', c: 'behind' });
    expect(hosts.versions.slice(0, 2)).toEqual(['v1.36.2', 'v1.36.2']);
  },
);

test('nothing rolls without a quorum, and the error names the rebuild', () => {
  const hosts = three();
  hosts.down = new Set(['b', 'c']);
  expect(hosts.run(patch)).toMatchObject({
    outcome: 'refused',
    errorCode: 'NoQuorum',
    error: expect.stringContaining('`baton rebuild prod --from a`'),
  });
  expect(hosts.run({ id: 'r2', kind: 'rebuild', from: 'a' })).toMatchObject({
    outcome: 'succeeded',
    hosts: ['a'],
    rebuilt: { revision: 7 },
  });
});

test('a rotation is refused while a replica is down', () => {
  const hosts = three();
  hosts.down.add('c');
  expect(hosts.run(rotation)).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining('needs every replica'),
  });
  expect(hosts.log('markBehind', 'plan')).toEqual([]);
});

test('another scheduler can take over before any command', () => {
  const commands = three()
    .begin(patch)
    .until(({ command }) => !command).sent.length;
  for (let at = 0; at < commands; at++) {
    const hosts = three()
      .begin(patch)
      .until(({ sent }) => sent.length === at);
    expect(legsOf(hosts.takeOver().report()), `after ${at}`).toEqual(
      ['b', 'c', 'a'].map((host) => `${host} v1.36.2 succeeded`),
    );
  }
});

test('a replica catches up although another fails to', () => {
  const hosts = new Hosts(['a', 'b', 'c', 'd', 'e']);
  hosts.down = new Set(['d', 'e']);
  hosts.run(patch);
  hosts.down.clear();
  hosts.faults['join d'] = fails('ProgramUnavailable', 'no programs');
  expect(hosts.run({ id: 'r2', kind: 'catchUp', options: {} })).toMatchObject({
    outcome: 'aborted',
    error: expect.stringContaining('on host d: no programs'),
  });
  expect(hosts.states).toMatchObject({ d: 'behind', e: 'serving' });
});

test('a file that one of several different replicas runs already is still applied to the others', () => {
  const hosts = three();
  const changed = { ...hosts.replicas.a.runs.spec, sans: ['new.example'] };
  hosts.replicas.b = { runs: { spec: changed, keys: 0 }, changedAt: '2000-01-01T00:00:00.000Z' };
  expect(hosts.run(applying({})).outcome).toBe('succeeded');
  expect(Object.values(hosts.replicas).flatMap(({ runs }) => runs.spec.sans ?? [])).toEqual([]);
});

test("a file's tour ends although a host answers only for its slot-placer", () => {
  const hosts = three();
  hosts.faults['probe b'] = fails('Unreachable', 'tenant-watcher on host b does not answer');
  expect(hosts.run(applying({ version: 'v1.36.2' }))).toMatchObject({
    outcome: 'refused',
    errorCode: 'Unreachable',
  });
});
