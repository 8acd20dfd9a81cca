// What the scheduler does for several hosts outside a tour, against scripted hosts.

import { expect, test } from 'vitest';
import { hostsAfterMove } from '../../services/roll-scheduler/api/move.ts';
import { commonLineup, reconcileLineups } from '../../services/roll-scheduler/hosts/lineups.ts';
import { answeringHost, surveyIfSeveral } from '../../services/roll-scheduler/hosts/replicas.ts';
import { shutOut, spreadCredentials } from '../../services/roll-scheduler/hosts/spread.ts';
import { vetHosts } from '../../services/roll-scheduler/hosts/vetting.ts';
import { stamp, unwrapCommand } from '../../shared/contract/protocol.ts';
import { bounds, fails } from '../rolls/support.ts';
import { applying, Hosts, seatOf, spec } from './scripted-hosts.ts';

function bucketOf(value) {
  const bucket = { value, get: async () => ({ value: bucket.value }) };
  bucket.change = async (_, change) => Object.assign(bucket, { value: change(bucket.value) ?? bucket.value });
  return bucket;
}

function schedulerFor(hosts, entry = { host: 'a', lineup: hosts.lineup }) {
  async function request(subject, command) {
    const [host, service, verb] = subject.split('.').slice(2);
    const output = hosts.hear(host, service, verb, unwrapCommand(command, host).input);
    const answer = output.failure ? { status: 'failed', ...output } : { status: 'done', output };
    return { answered: true, data: stamp(answer) };
  }
  const cordons = { get: async (host) => ({ value: { cordoned: host === 'x' } }) };
  return { bus: { request }, index: bucketOf(entry), cordons, config: { bounds }, log: { warn() {} } };
}

const three = () => new Hosts(['a', 'b', 'c']);

test("the index's host is asked while it serves, and else another replica", async () => {
  const hosts = three();
  const scheduler = schedulerFor(hosts);
  expect(await answeringHost(scheduler, 'prod')).toBe('a');
  hosts.down.add('a');
  expect(await answeringHost(scheduler, 'prod')).toBe('b');
  hosts.down.add('b');
  expect(await answeringHost(scheduler, 'prod')).toBe('c');
});

test('the host of a cluster that has only one is found without a call', async () => {
  const hosts = new Hosts(['a']);
  expect(await answeringHost(schedulerFor(hosts), 'prod')).toBe('a');
  expect(await surveyIfSeveral(schedulerFor(hosts), 'prod')).toBeUndefined();
  expect(hosts.sent).toEqual([]);
});

async function spreadFromA(hosts, meanwhile = () => {}) {
  const scheduler = schedulerFor(hosts);
  const survey = await surveyIfSeveral(scheduler, 'prod');
  const missed = await spreadCredentials(scheduler, 'prod', survey.lineup, 'a');
  meanwhile();
  await shutOut(scheduler, 'prod', survey, missed);
  return scheduler.index.value;
}

test('a replica that misses a revocation is marked behind, also if the lineup has just changed', async () => {
  const hosts = three();
  hosts.down.add('c');
  const entry = await spreadFromA(hosts, () =>
    Object.assign(hosts, { lineup: { ...hosts.lineup, epoch: 50 } }),
  );
  expect(hosts.states).toEqual({ a: 'serving', b: 'serving', c: 'behind' });
  expect(entry.lineup.epoch).toBe(51);
});

test('a former front that misses a revocation is released', async () => {
  const hosts = three();
  hosts.run(applying({ hosts: ['a', 'b', 'd'] }));
  hosts.down.add('c');
  await spreadFromA(hosts);
  expect(hosts.states).toEqual({ a: 'serving', b: 'serving', d: 'serving' });
});

test('a revocation that can neither reach a replica nor hold it back fails', async () => {
  const hosts = three();
  hosts.down = new Set(['b', 'c']);
  await expect(spreadFromA(hosts)).rejects.toMatchObject({
    code: 'NoQuorum',
    message: expect.stringContaining('has not reached host b'),
  });
});

test('the census takes the newest lineup, and tells a host that has been replaced', async () => {
  const hosts = three();
  const old = hosts.lineup;
  hosts.down.add('a');
  hosts.run(applying({ hosts: ['b', 'c', 'd'] }), 'b');
  Object.assign(hosts, { sent: [], down: new Set() });
  const scheduler = schedulerFor(hosts, { host: 'a', lineup: old });
  const claims = new Map(Object.entries({ a: old, b: hosts.lineup }));
  expect(commonLineup(claims)).toBe(hosts.lineup);
  expect(await reconcileLineups(scheduler, 'prod', claims)).toEqual(['a', 'b']);
  expect(scheduler.index.value).toEqual({ host: 'b', lineup: hosts.lineup });
  expect(hosts.log('follow')).toEqual(['follow a']);
});

test('the old replicas of a cluster that was restored elsewhere do not get it back', async () => {
  const hosts = three();
  const scheduler = schedulerFor(hosts, { host: 'd' });
  const claims = new Map(Object.entries({ a: hosts.lineup, d: undefined }));
  expect(commonLineup(claims)).toBeUndefined();
  expect(await reconcileLineups(scheduler, 'prod', claims)).toEqual([]);
  expect(scheduler.index.value).toEqual({ host: 'd' });
});

function vet(changes, { serving = spec, faults = {}, bindAddress = '0.0.0.0' } = {}) {
  const hosts = Object.assign(new Hosts(['a'], serving), { faults });
  const existing = { spec: serving, state: 'running', id: 'id', front: { port: 6443, bindAddress } };
  const file = { ...serving, hosts: ['a', 'b', 'c'], ...changes };
  return vetHosts(schedulerFor(hosts), { host: 'a', existing }, file, {});
}

test.each([
  ['`baton hosts uncordon x`', { hosts: ['x'] }, {}],
  ['both have the hostname b', {}, { faults: { 'offer c': { ...seatOf('c'), hostname: 'b' } } }],
  ['c cannot run a replica: no etcd', {}, { faults: { 'offer c': fails('ProgramUnavailable', 'no etcd') } }],
  ['a cannot connect to 192.0.2.99:6443', {}, { faults: { 'reach a': ['192.0.2.99:6443 (no answer)'] } }],
  ['need `front: terminate`', { front: undefined }, { serving: { ...spec, front: 'passthrough' } }],
  ['set it to 0.0.0.0', {}, { bindAddress: '192.0.2.97' }],
])('new hosts are refused with "%s"', async (words, changes, setting) => {
  await expect(vet(changes, setting)).rejects.toThrow(words);
});

test('a file may untie a cluster and grow it, and may move one that is on Postgres', async () => {
  await expect(
    vet({ front: 'terminate' }, { serving: { ...spec, front: 'passthrough' } }),
  ).resolves.toBeUndefined();
  await expect(
    vet({ hosts: ['b'] }, { serving: { ...spec, store: { kind: 'kine' } } }),
  ).resolves.toBeUndefined();
});

test('a move replaces one host, which must be named if there are several', () => {
  expect(hostsAfterMove('prod', ['a'], undefined, 'b')).toEqual(['b']);
  expect(hostsAfterMove('prod', ['a', 'b', 'c'], 'a', 'd')).toEqual(['b', 'c', 'd']);
  expect(() => hostsAfterMove('prod', ['a', 'b', 'c'], undefined, 'd')).toThrow('with --from');
  expect(() => hostsAfterMove('prod', ['a'], undefined, 'a')).toThrow('prod is on a already');
});
