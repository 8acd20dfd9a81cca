// Tours that add, remove, stop or restart replicas.

import { expect, test } from 'vitest';
import { changesBetween } from '../../services/roll-scheduler/operations/changes.ts';
import { agendaFor } from '../../services/roll-scheduler/tour/agenda.ts';
import { beginTour } from '../../services/roll-scheduler/tour/begin.ts';
import { keepsQuorum } from '../../services/roll-scheduler/tour/quorum.ts';
import { fails } from '../rolls/support.ts';
import { applying, Hosts, request, spec } from './scripted-hosts.ts';

const three = () => new Hosts(['a', 'b', 'c']);
const on = (names, changes) => applying({ hosts: [...names], ...changes });
const changes = ['admit', 'promote', 'serve', 'leave', 'expel'];
const joining = (host) => [`admit ${host}`, `promote ${host}`, `serve ${host}`];

test.each([
  ['abc', 'abc', 'remove', 'c', true],
  ['abc', 'ab', 'remove', 'c', true],
  ['abc', 'ab', 'remove', 'b', false],
  ['abc', 'abc', 'restart', 'c', true],
  ['abc', 'ab', 'restart', 'b', false],
  ['ab', 'ab', 'restart', 'b', false],
  ['ab', 'ab', 'remove', 'b', true],
  ['a', 'a', 'remove', 'a', false],
  ['a', 'a', 'promote', 'b', true],
  ['abc', 'ab', 'promote', 'd', true],
  ['abc', 'a', 'promote', 'd', false],
  ['abcde', 'abc', 'remove', 'c', false],
])('of the voters %s, %s live: to %s %s keeps the quorum: %s', (voters, living, verb, host, keeps) => {
  expect(keepsQuorum({ voters: [...voters], living: [...living] }, { verb, host })).toBe(keeps);
});

test('a cluster grows one host at a time, without a roll', () => {
  const hosts = new Hosts(['a']);
  expect(hosts.run(on('abc'))).toMatchObject({ outcome: 'succeeded', hosts: ['a', 'b', 'c'], generation: 2 });
  expect(hosts.log(...changes, 'plan')).toEqual([...joining('b'), ...joining('c')]);
});

test('a new cluster is created on its first host, which stores no hosts, and grows under the same report', () => {
  const hosts = new Hosts(['a']);
  const report = hosts.run({
    id: 'r1',
    kind: 'create',
    spec: { ...spec, hosts: ['a', 'b', 'c'] },
    repair: false,
  });
  expect(report).toMatchObject({
    outcome: 'succeeded',
    action: 'create',
    toVersion: 'v1.36.1',
    hosts: ['a', 'b', 'c'],
  });
  expect(hosts.sent[0].input.spec).toEqual(spec);
});

test('a move keeps the old front until a finalize, which no rotation may precede', () => {
  const hosts = new Hosts(['a']);
  expect(hosts.run(on('b'))).toMatchObject({ outcome: 'succeeded', hosts: ['b'], formerHosts: ['a'] });
  expect(hosts.log(...changes)).toEqual([...joining('b'), 'leave a', 'expel a']);
  const rotation = { id: 'r2', kind: 'rotate', of: 'ca', finish: false, options: {} };
  expect(hosts.run(rotation, 'b')).toMatchObject({ outcome: 'refused', errorCode: 'WrongPhase' });
  expect(hosts.run(request({ id: 'r3', finalize: true }), 'b').outcome).toBe('succeeded');
  expect(hosts.states).toEqual({ b: 'serving' });
});

test('a finalize that finds nothing on any replica is refused', () => {
  expect(three().run(request({ finalize: true }))).toMatchObject({
    outcome: 'refused',
    errorCode: 'WrongPhase',
  });
});

test("a cluster on Baton's own Postgres moves by way of etcd", () => {
  const store = { kind: 'kine', version: '18' };
  const hosts = new Hosts(['a'], { ...spec, store });
  expect(hosts.run(on('b', { store })).outcome).toBe('succeeded');
  expect(hosts.log('plan', 'admit', 'expel')).toEqual(['plan a', 'admit b', 'expel a', 'plan b']);
  const files = hosts.sent
    .filter(({ verb }) => verb === 'plan')
    .map(({ input }) => input.operation.file.spec);
  expect(files).toEqual([
    { ...spec, storeQuota: '8Gi' },
    { ...spec, store },
  ]);
});

test('a file that unties a cluster rolls before it grows', () => {
  const hosts = new Hosts(['a'], { ...spec, front: 'passthrough' });
  expect(hosts.run(on('abc')).outcome).toBe('succeeded');
  expect(hosts.log('plan', 'admit')).toEqual(['plan a', 'admit b', 'admit c']);
});

test('the dead go first, then the new come, and the living go last', () => {
  const hosts = three();
  hosts.down.add('c');
  expect(hosts.run(on('ade')).outcome).toBe('succeeded');
  expect(hosts.log(...changes)).toEqual(['expel c', ...joining('d'), ...joining('e'), 'leave b', 'expel b']);
  expect(hosts.states).toEqual({ a: 'serving', b: 'former', d: 'serving', e: 'serving' });
});

test('a living member that the quorum needs is not removed', () => {
  const hosts = new Hosts(['a', 'b', 'c', 'd', 'e']);
  hosts.down = new Set(['d', 'e']);
  expect(hosts.run(on('ade'))).toMatchObject({ outcome: 'refused', errorCode: 'NoQuorum' });
  expect(hosts.log(...changes)).toEqual([]);
});

test('the last replica that serves is not removed', () => {
  const hosts = new Hosts(['a', 'b'], { ...spec, store: { kind: 'kine', dsnFile: '/dsn' } });
  hosts.down.add('b');
  const report = hosts.run(on('b', { store: { kind: 'kine', dsnFile: '/dsn' } }));
  expect(report).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining('the last that serves'),
  });
});

test('hosts that cannot reach each other are refused before the lineup changes', () => {
  const hosts = new Hosts(['a']);
  hosts.faults['reach b'] = ['192.0.2.97:6443 (no answer)'];
  expect(hosts.run(on('abc'))).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining('b cannot connect to 192.0.2.97:6443'),
  });
  expect(hosts.lineup).toBeUndefined();
});

test.each(['join b', 'promote a', 'serve b'])('a host whose %s fails is removed again', (command) => {
  const hosts = new Hosts(['a']);
  hosts.faults[command] = fails('GateFailed');
  expect(hosts.run(on('abc'))).toMatchObject({ outcome: 'aborted', errorCode: 'GateFailed', hosts: ['a'] });
  expect([hosts.states, hosts.voters]).toEqual([{ a: 'serving' }, ['a']]);
});

test('a host that dies as a learner gets no vote', () => {
  const hosts = new Hosts(['a']).begin(on('abc')).untilNext('join', 'b').step();
  hosts.down.add('b');
  expect(hosts.report()).toMatchObject({ outcome: 'aborted', errorCode: 'Unreachable' });
  expect(hosts.log(...changes)).toEqual(['admit b', 'expel b']);
});

test('a learner whose etcd has crashed gets no vote, though its host answers', () => {
  const hosts = new Hosts(['a']).begin(on('abc')).untilNext('join', 'b').step();
  hosts.replicas.b.hasCrashed = true;
  expect(hosts.report()).toMatchObject({ outcome: 'aborted', errorCode: 'NotAnswering' });
  expect(hosts.log(...changes)).toEqual(['admit b', 'expel b']);
});

test('a replica that differs, and falls silent during a move, must catch up before it serves again', () => {
  const hosts = three();
  for (const host of ['b', 'c'])
    hosts.replicas[host] = { runs: { spec, keys: 1 }, changedAt: '2000-01-01T00:00:00.000Z' };
  hosts.begin(on('abd')).untilNext('join', 'd').step().down.add('a');
  expect(hosts.report().outcome).toBe('succeeded');
  expect(hosts.states).toMatchObject({ a: 'behind', b: 'serving', d: 'serving' });
});

test('a change that was decided on an old lineup is decided again', () => {
  const hosts = three().begin(on('abd')).untilNext('leave', 'c');
  hosts.lineup = { ...hosts.lineup, epoch: 99 };
  expect(hosts.report().hosts).toEqual(['a', 'b', 'd']);
  expect(hosts.log('leave')).toEqual(['leave c', 'leave c']);
});

test('a host that has lost its replica joins anew', () => {
  const hosts = three();
  hosts.replicas.c.isStopped = true;
  expect(hosts.run(on('abc')).outcome).toBe('succeeded');
  expect(hosts.log(...changes)).toEqual(['expel c', ...joining('c')]);
});

test('another scheduler can take over a move after any command, whose answer it lacks', () => {
  const commands = new Hosts(['a']).begin(on('b')).until(({ command }) => !command).sent.length;
  for (let at = 0; at < commands; at++) {
    const hosts = new Hosts(['a']).begin(on('b')).until(({ sent }) => sent.length === at);
    const { roll } = hosts;
    expect(Object.assign(hosts.step(), { roll }).takeOver().report().outcome, `after ${at}`).toBe(
      'succeeded',
    );
    expect([hosts.states, hosts.voters]).toEqual([{ a: 'former', b: 'serving' }, ['b']]);
  }
});

test("a new quota restarts etcd's members in turn, its leader last, and only while all are up", () => {
  const hosts = three();
  hosts.down.add('c');
  expect(hosts.run(applying({ storeQuota: '4Gi' })).outcome).toBe('refused');
  hosts.down.clear();
  expect(hosts.run(applying({ storeQuota: '4Gi' })).outcome).toBe('succeeded');
  expect(hosts.log('renewStore', 'plan')).toEqual(['renewStore b', 'renewStore c', 'renewStore a']);
});

const restore = { id: 'r1', kind: 'restore', source: { backup: '20300101T000000Z' } };

test('a restore shrinks the cluster to the host that has the backup, and grows it back', () => {
  const hosts = three();
  hosts.faults['checkBackup a'] = fails('UnknownBackup');
  expect(hosts.run(restore)).toMatchObject({
    outcome: 'succeeded',
    restored: '20300101T000000Z',
    hosts: ['a', 'b', 'c'],
  });
  expect(hosts.log('expel', 'restore', 'admit')).toEqual([
    'expel c',
    'expel a',
    'restore b',
    'admit a',
    'admit c',
  ]);
});

test('a restore that its host refuses grows the cluster back too', () => {
  const hosts = three();
  hosts.faults['restore a'] = fails('BackupFailed');
  expect(hosts.run(restore)).toMatchObject({
    outcome: 'aborted',
    errorCode: 'BackupFailed',
    hosts: ['a', 'b', 'c'],
  });
});

function runOnAll(hosts, operation) {
  const roll = { cluster: 'prod', host: 'a', operation, position: { step: 'queued' }, findings: {} };
  hosts.roll = beginTour(roll, agendaFor(operation), hosts.lineup);
  return hosts.takeOver().report();
}

test('a delete needs every replica, and a start marks each as running before it waits for any', () => {
  const hosts = three();
  const deletion = { id: 'r1', kind: 'delete', purge: false, incarnation: 'first' };
  hosts.down.add('c');
  expect(runOnAll(hosts, deletion)).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining('out of `hosts`'),
  });
  hosts.down.clear();
  expect(runOnAll(hosts, deletion).outcome).toBe('succeeded');
  expect(runOnAll(hosts, { id: 'r2', kind: 'create', spec, repair: false }).outcome).toBe('succeeded');
  expect(hosts.log('delete', 'create').join()).toBe('delete a,delete b,delete c,create a,create b,create c');
});

test("the order of a file's hosts is no change, nor is leaving them out, and `host` moves nothing", () => {
  const placed = { host: 'a', port: 6443, lineup: three().lineup };
  expect(changesBetween(spec, placed, { ...spec, hosts: ['c', 'a', 'b'] })).toEqual([]);
  expect(changesBetween(spec, placed, spec)).toEqual([]);
  expect(() => changesBetween(spec, placed, { ...spec, host: 'a' })).toThrow('Write `hosts: [a]` instead');
});
