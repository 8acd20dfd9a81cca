// What the scheduler does for several hosts outside a tour, against scripted hosts.

import { expect, test, vi } from 'vitest';
import { requireSoleHost } from '../../cli/terminal/local-record.ts';
import { hostsAfterMove } from '../../services/roll-scheduler/api/move.ts';
import { purgeReplica } from '../../services/roll-scheduler/api/purge-replica.ts';
import { progressOf } from '../../services/roll-scheduler/api/status.ts';
import { commonLineup, reconcileLineups } from '../../services/roll-scheduler/hosts/lineups.ts';
import { pickHost } from '../../services/roll-scheduler/hosts/pick.ts';
import { listHosts } from '../../services/roll-scheduler/hosts/placement.ts';
import { answeringHost, surveyIfSeveral } from '../../services/roll-scheduler/hosts/replicas.ts';
import { shutOut, spreadCredentials } from '../../services/roll-scheduler/hosts/spread.ts';
import { vetHosts } from '../../services/roll-scheduler/hosts/vetting.ts';
import { queueCatchUp } from '../../services/roll-scheduler/intake/catch-up.ts';
import { firstExpiry } from '../../services/roll-scheduler/intake/renewal.ts';
import { isHalfStopped, isUnsettled } from '../../services/roll-scheduler/tour/survey.ts';
import { capacityOf } from '../../shared/contract/capacity.ts';
import { stamp, unwrapCommand } from '../../shared/contract/protocol.ts';
import { bounds, fails } from '../rolls/support.ts';
import { applying, Hosts, request, seatOf, spec } from './scripted-hosts.ts';

const queue = vi.hoisted(() => ({ tried: [] }));
vi.mock('../../services/roll-scheduler/queue/publish.ts', () => ({
  isReported: async (_scheduler, _cluster, id) => queue.tried.includes(id),
}));
vi.mock('../../services/roll-scheduler/queue/queue.ts', () => ({
  enqueue: async (_, { operation }) => void queue.tried.push(operation.id),
}));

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

test('a leaving replica that misses a revocation is not dropped if the quorum needs it', async () => {
  const hosts = three();
  const replicas = hosts.lineup.replicas.map((each) =>
    each.host === 'b' ? { ...each, state: 'leaving' } : each,
  );
  hosts.lineup = { ...hosts.lineup, replicas };
  hosts.down.add('c');
  hosts.faults['receive b'] = fails('Timeout');
  await expect(spreadFromA(hosts)).rejects.toMatchObject({
    code: 'NoQuorum',
    message: expect.stringContaining('would leave etcd without a quorum'),
  });
  expect(hosts.log('expel')).toEqual([]);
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

const withoutStore = {
  hasStore: false,
  runsEtcd: false,
  problem: 'no data',
  version: spec.version,
  essence: '',
  policy: '',
  credentials: '',
  leads: false,
};
const description = {
  incarnation: 'first',
  spec,
  state: 'running',
  id: 'id',
  front: { port: 6443, bindAddress: '0.0.0.0', advertiseAddress: '192.0.2.97' },
};

function purge(hosts, host) {
  hosts.faults[`describe ${host}`] = description;
  return purgeReplica(schedulerFor(hosts), { cluster: 'prod', host }, { timeoutMs: 1000, patienceMs: 0 });
}

test('a replica that has lost its data is purged, and the same file has it join anew', async () => {
  const hosts = three();
  hosts.faults['examine a'] = withoutStore;
  await purge(hosts, 'a');
  expect(hosts.sent.at(-1)).toEqual({
    host: 'a',
    verb: 'delete',
    input: { cluster: 'prod', purge: true, incarnation: 'first' },
  });

  hosts.faults = { 'examine a': () => (hosts.log('join').length > 0 ? undefined : fails('UnknownCluster')) };
  expect(await answeringHost(schedulerFor(hosts), 'prod')).not.toBe('a');
  expect(isUnsettled(await surveyIfSeveral(schedulerFor(hosts), 'prod'))).toBe(true);
  expect(hosts.run(applying({ hosts: ['a', 'b', 'c'] }), 'b').outcome).toBe('succeeded');
  expect(hosts.log('expel', 'admit', 'serve')).toEqual(['expel a', 'admit a', 'serve a']);
});

test.each([
  ['whose store answers', 'Busy', {}],
  ['that cannot be examined', 'Timeout', { 'examine a': fails('Timeout') }],
  ['that the quorum may need', 'NoQuorum', { 'examine a': withoutStore, 'examine b': withoutStore }],
])('a replica %s is not purged', async (_, code, faults) => {
  const hosts = Object.assign(three(), { faults });
  await expect(purge(hosts, 'a')).rejects.toMatchObject({ code });
  expect(hosts.log('delete')).toEqual([]);
});

test('a host that has lost its replica does not answer for those that are silent', async () => {
  const hosts = three();
  hosts.down = new Set(['b', 'c']);
  hosts.faults['examine a'] = fails('UnknownCluster');
  expect(await answeringHost(schedulerFor(hosts), 'prod')).toBe('b');
});

test('a cluster counts as stopped if the replicas that run have no quorum without those that are stopped', async () => {
  const hosts = three();
  hosts.replicas.a.isStopped = true;
  expect(isHalfStopped(await surveyIfSeveral(schedulerFor(hosts), 'prod'))).toBe(false);
  hosts.replicas.b.isStopped = true;
  expect(isHalfStopped(await surveyIfSeveral(schedulerFor(hosts), 'prod'))).toBe(true);
});

test("a replica that returns does not wait out the pause after another's failed catch-up", async () => {
  const hosts = new Hosts(['a', 'b', 'c', 'd', 'e']);
  hosts.down = new Set(['d', 'e']);
  hosts.run(request({ version: 'v1.36.2' }));
  const scheduler = { ...schedulerFor(hosts), queues: bucketOf(undefined) };
  let tries;
  const look = async () => {
    tries = await queueCatchUp(scheduler, 'prod', await surveyIfSeveral(scheduler, 'prod'), tries);
    return queue.tried.length;
  };
  hosts.down.delete('d');
  expect([await look(), await look(), await look()]).toEqual([1, 1, 1]);
  hosts.down.delete('e');
  expect(await look()).toBe(2);
});

test('a host is chosen by what it has left to promise', async () => {
  const hosts = three();
  const room = (availableBytes, memoryBytes) => ({
    availableBytes,
    clusters: [],
    capacity: capacityOf({ memoryBytes, milliCpus: 1000 }, []),
  });
  hosts.faults = {
    'room a': room(2 ** 36, 2 ** 30),
    'room b': room(2 ** 35, 2 ** 35),
    'room c': room(2 ** 34, 2 ** 30),
  };
  const scheduler = schedulerFor(hosts);
  scheduler.index.all = async () => ({ entries: new Map([['prod', await scheduler.index.get('prod')]]) });
  scheduler.cordons.keys = async () => [];
  const listed = await listHosts(scheduler, []);
  expect(pickHost(listed, undefined)).toBe('a');
  expect(pickHost(listed, undefined, { server: { memory: '2Gi' } })).toBe('b');
});

test('certificates are due when those of any replica are', async () => {
  const hosts = three();
  const expiring = (expireAt) => ({
    ...description,
    lineup: hosts.lineup,
    certificates: { expireAt },
  });
  hosts.faults['describe b'] = expiring('2031-01-01T00:00:00.000Z');
  hosts.down.add('c');
  const own = expiring('2032-01-01T00:00:00.000Z');
  expect(await firstExpiry(schedulerFor(hosts), 'prod', 'a', own)).toBe('2031-01-01T00:00:00.000Z');
});

test('a pause names the host that has the new slot', () => {
  const roll = {
    host: 'b',
    operation: request(),
    position: { step: 'paused', kubeconfig: '/preview', deadline: 0 },
    findings: {},
  };
  expect(progressOf({ ...roll, tour: {} }).previewHost).toBe('b');
  expect(progressOf(roll).previewHost).toBeUndefined();
});

test('--local changes no keys and no credentials of a cluster that has another host', () => {
  const record = { name: 'prod', replica: { host: 'a', lineup: three().lineup } };
  expect(() => requireSoleHost(record, 'a rotation')).toThrow('prod is also on b and c');
  expect(() => requireSoleHost({ name: 'prod' }, 'a rotation')).not.toThrow();
});
