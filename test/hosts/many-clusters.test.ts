// A scheduler's upkeep must not make a call or a read for each cluster that has nothing to do.
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { followChannels } from '../../services/roll-scheduler/channel/follow.ts';
import { keepIndex } from '../../services/roll-scheduler/hosts/census.ts';
import { keepReplicas } from '../../services/roll-scheduler/intake/catch-up.ts';
import { clustersAsked } from '../../services/roll-scheduler/intake/intake.ts';
import { Dispatcher } from '../../services/roll-scheduler/queue/dispatcher.ts';
import { keepPursuing } from '../../services/roll-scheduler/queue/pursue.ts';
import { openScheduler } from '../../services/roll-scheduler/storage.ts';
import { stamp, unwrapCommand } from '../../shared/contract/protocol.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { hostConfig } from '../../shared/host/config.ts';
import { digestOfHosts, readIndexCopy } from '../../shared/host/index-copy.ts';
import { Layout } from '../../shared/host/layout.ts';
import { plainSpec } from '../bench/simulated-hosts.ts';
import { seatOf } from '../replicas/scripted-hosts.ts';
import { tempDir } from '../support/basics.ts';
import { busWithBuckets } from '../support/memory-bucket.ts';

const names = Array.from({ length: 200 }, (_, at) => `cluster-${at}`);
const placed = Object.fromEntries(names.map((name) => [name, 'north']));
const patiently = { timeout: 20_000 };

let scheduler;
let signal;
let buckets;
/** The one host: what it has, and each verb that it has heard, with its answer. */
let north;

function answer(verb, input) {
  if (verb === 'room') return { availableBytes: 0, clusters: names, followers: north.followers };
  if (verb === 'writeIndexCopy') north.copy = input;
  if (verb !== 'readIndexCopy') return {};
  return input.unless === digestOfHosts(north.copy.hosts) ? { sameAt: north.copy.at } : { copy: north.copy };
}

beforeEach(async () => {
  north = { copy: { at: '2030-01-01', hosts: placed }, followers: [], heard: [] };
  const bus = Object.assign(busWithBuckets(), {
    connectedAt: 0,
    nats: { publish() {} },
    listen(_subject, _queue, hear) {
      for (const name of ['slot-placer', 'host-authority'])
        hear({ subject: subjects.pong('north'), json: () => ({ name, host: 'north', pid: 1 }) });
      return () => {};
    },
    async request(subject, command) {
      const verb = subject.split('.').at(-1);
      const output = answer(verb, unwrapCommand(command, 'north').input);
      north.heard.push({ verb, output });
      return { answered: true, data: stamp({ status: 'done', output }) };
    },
  });
  const stopped = new AbortController();
  onTestFinished(() => stopped.abort());
  [{ signal }, { buckets }] = [stopped, bus];
  const config = hostConfig.parse({ bounds: { channelCheck: '1s' } });
  const log = { warn: vi.fn(), error: vi.fn() };
  scheduler = await openScheduler({ config, layout: new Layout(tempDir()), log, signal }, bus);
  for (const name of names) {
    await scheduler.index.swap(name, 0, { host: 'north' });
    await scheduler.queues.swap(name, 0, { entries: [] });
    await scheduler.wanted.swap(name, 0, { generation: 1, spec: plainSpec(name), served: true });
  }
});

const askedIn = (bucket) => [...new Set(buckets[bucket].asked)];
const heard = (verb) => north.heard.filter((each) => each.verb === verb);
const untilCensus = () =>
  expect.poll(() => readIndexCopy(scheduler.layout, 'roll-scheduler'), patiently).toBeDefined();

test('only a queue that has an entry gets a worker', async () => {
  await scheduler.queues.swap('cluster-7', 0, { entries: [{ id: 'r1', repair: false }] });
  await scheduler.locks.swap('cluster-7', 0, { owner: 'another' });
  await scheduler.locks.swap('cluster-8', 0, { owner: 'another' });
  const dispatcher = new Dispatcher(scheduler);
  void scheduler.queues.watch(signal, (queue) => dispatcher.notice(queue));
  await expect.poll(() => dispatcher.depths(), patiently).toEqual([['cluster-7', 1]]);
  await scheduler.queues.swap('cluster-8', 0, { entries: [{ id: 'r1', repair: false }] });
  await expect.poll(() => askedIn('BATON_QUEUES'), patiently).toEqual(['cluster-7', 'cluster-8']);
});

test('only a wanted spec that has an order is pursued', async () => {
  const order = { operation: { id: 'r1', kind: 'catchUp', options: {} }, digest: 'digest' };
  await scheduler.wanted.swap('cluster-7', 0, {
    generation: 2,
    spec: plainSpec('cluster-7'),
    served: false,
    order,
  });
  void keepPursuing(scheduler, signal);
  await expect.poll(() => askedIn('BATON_QUEUES'), patiently).toEqual(['cluster-7']);
  expect(askedIn('BATON_WANTED')).toEqual(['cluster-7']);
});

test('only a cluster with several hosts has its replicas checked', async () => {
  const replicas = ['north', 'south'].map((host, since) => ({ ...seatOf(host), state: 'serving', since }));
  await scheduler.index.swap('cluster-7', 0, { host: 'north', lineup: { id: 'id', epoch: 1, replicas } });
  void keepReplicas(scheduler, signal);
  await expect.poll(() => heard('examine'), patiently).toHaveLength(2);
  expect(askedIn('BATON_CLUSTERS')).toEqual(['cluster-7']);
});

test('a census that finds nothing new asks for no entry, and no copy of the index is sent', async () => {
  void keepIndex(scheduler, signal);
  await untilCensus();
  expect(askedIn('BATON_CLUSTERS')).toEqual([]);
  expect(heard('readIndexCopy')[0].output).toEqual({ sameAt: '2030-01-01' });
  expect(heard('writeIndexCopy')).toEqual([]);
});

test("a census takes a silent host's cluster from a copy, and a deleted cluster out of it", async () => {
  north.copy.hosts = { ...placed, lost: 'south', purged: 'south' };
  await scheduler.index.delete('purged');
  void keepIndex(scheduler, signal);
  await expect.poll(() => north.copy.hosts, patiently).toEqual({ ...placed, lost: 'south' });
  expect(askedIn('BATON_CLUSTERS')).toEqual(['lost']);
  expect((await scheduler.index.get('lost')).value).toEqual({ host: 'south', recalled: true });
});

test('until a cluster follows a channel, only the census asks the hosts', async () => {
  void keepIndex(scheduler, signal);
  void followChannels(scheduler, signal);
  await expect.poll(() => heard('readIndexCopy').length, patiently).toBeGreaterThan(1);
  expect(heard('room')).toHaveLength(heard('readIndexCopy').length);
  north.followers = ['cluster-7'];
  await expect.poll(() => heard('describe'), patiently).not.toEqual([]);
});

test('with few requests waiting, intake looks ahead only for their clusters', async () => {
  const waiting = [
    subjects.request('cluster-7'),
    subjects.from('ann', subjects.request('cluster-9')),
    subjects.request('unknown'),
  ];
  const getMessage = vi.fn(async (_, { seq }) => ({
    subject: waiting[seq - 5],
    seq,
    timestamp: '2030-01-01T00:00:00Z',
  }));
  scheduler.bus.manager = async () => ({ streams: { getMessage } });
  expect(await clustersAsked(scheduler, 5, 3)).toEqual(['cluster-7', 'cluster-9']);
  expect(await clustersAsked(scheduler, 5, 10_000)).toEqual(names);
  expect(getMessage).toHaveBeenCalledTimes(3);
});
