// The replicas' fronts and their common server are stand-ins. The clock and the rounds are the test's.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { expectedEndpoint } from '../../services/tenant-watcher/inspect.ts';
import { isForeign } from '../../services/tenant-watcher/replicas.ts';
import { SharedEndpoint } from '../../services/tenant-watcher/shared-endpoint.ts';
import { paths } from '../../shared/kube/objects.ts';
import { eventually, listen } from '../support/basics.ts';
import { makeKeys } from '../support/terminator.ts';

const addresses = { a: '127.0.0.13', b: '127.0.0.12', c: '127.0.0.11' };

/** Keeps objects, and refuses a write that is not based on the present version. */
function store(objects, hooks) {
  let version = 0;
  return async (request, response) => {
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body ?? {}));
    if (request.method === 'GET') return send(objects.has(request.url) ? 200 : 404, objects.get(request.url));
    const object = await json(request);
    await hooks.beforeWrite?.(object);
    const path = request.method === 'POST' ? `${request.url}/${object.metadata.name}` : request.url;
    if (objects.get(path)?.metadata.resourceVersion !== object.metadata.resourceVersion) return send(409);
    object.metadata.resourceVersion = String(++version);
    objects.set(path, object);
    send(200, object);
  };
}

async function setUp() {
  const keys = await makeKeys();
  const tls = { cert: readFileSync(keys.serving), key: readFileSync(keys.serving) };
  const objects = new Map();
  const world = { now: 0, dead: new Set(), leaving: new Set() };
  const server = {
    host: '127.0.0.1',
    port: await listen(createServer(tls, store(objects, world))),
    ca: readFileSync(keys.serverCa, 'utf8'),
  };
  let port = 0;
  for (const [host, address] of Object.entries(addresses)) {
    const front = createServer(tls, (_, response) =>
      response.writeHead(world.dead.has(host) ? 503 : 200).end(),
    );
    await new Promise((resolve) => front.listen(port, address, resolve));
    onTestFinished(() => front.close().closeAllConnections());
    port = front.address().port;
  }
  const keepers = Object.fromEntries(
    Object.keys(addresses).map((host) => [host, new SharedEndpoint(host, () => world.now)]),
  );
  onTestFinished(() => Object.values(keepers).forEach((keeper) => void keeper.close()));
  const hostsAt = (listed) =>
    listed.map((at) => Object.keys(addresses).find((host) => addresses[host] === at)).join('');
  return Object.assign(world, {
    /** A round on each of the hosts, in turn. */
    async rounds(hosts) {
      const serving = Object.entries(addresses).flatMap(([host, address]) =>
        world.leaving.has(host) ? [] : { host, address, port },
      );
      for (const host of hosts)
        await keepers[host].round({ serving, server, isDiverted: world.leaving.has(host) });
    },
    /** The holder of the lease, and the hosts that both objects list, in the order of their addresses. */
    state() {
      const listed = objects
        .get(`${paths.endpointSlices}/kubernetes`)
        .endpoints.flatMap((each) => each.addresses);
      expect(objects.get(`${paths.endpoints}/kubernetes`).subsets[0].addresses.map(({ ip }) => ip)).toEqual(
        listed,
      );
      return [objects.get(`${paths.leases}/baton-endpoint`).spec.holderIdentity, hostsAt(listed)];
    },
  });
}

test('one replica lists the ready fronts, drops one at its second miss, and takes it back', async () => {
  const { rounds, state, dead } = await setUp();
  await Promise.all([rounds('a'), rounds('b')]);
  const [holder] = state();
  await rounds('abc');
  expect(state()).toEqual([holder, 'cba']);
  dead.add('c');
  await rounds('ab');
  expect(state()).toEqual([holder, 'cba']);
  await rounds('ab');
  expect(state()).toEqual([holder, 'ba']);
  dead.clear();
  await rounds('ab');
  expect(state()).toEqual([holder, 'cba']);
});

test('the lease stays while it is renewed, and passes on after 3 s without a change', async () => {
  const world = await setUp();
  for (; world.now <= 8000; world.now += 4000) await world.rounds('ab');
  world.dead.add('a');
  world.now = 10_900;
  await world.rounds('b');
  expect(world.state()).toEqual(['a', 'cba']);
  world.now = 11_000;
  await world.rounds('b');
  expect(world.state()).toEqual(['b', 'cb']);
});

test('a holder that leaves gives way, and is dropped at once', async () => {
  const { rounds, state, leaving } = await setUp();
  await rounds('ab');
  leaving.add('a');
  await rounds('aa');
  expect(state()).toEqual(['', 'cba']);
  await rounds('ba');
  expect(state()).toEqual(['b', 'cb']);
});

test('the endpoint is never emptied', async () => {
  const { rounds, state, dead } = await setUp();
  await rounds('a');
  for (const host of 'abc') dead.add(host);
  await rounds('abcabcabc');
  expect(state()).toEqual(['', 'cba']);
});

test('a holder that stalls before its write cannot undo the work of its successor', async () => {
  const world = await setUp();
  await world.rounds('ab');
  let goOn;
  world.beforeWrite = ({ kind }) =>
    kind === 'Endpoints' &&
    !goOn &&
    new Promise((resolve) => {
      goOn = resolve;
    });
  world.leaving.add('c');
  const stalled = world.rounds('a');
  await eventually(() => expect(goOn).toBeDefined());
  world.dead.add('a');
  await world.rounds('b');
  world.now += 3000;
  await world.rounds('b');
  goOn();
  await expect(stalled).rejects.toThrow('409');
  expect(world.state()).toEqual(['b', 'b']);
});

const record = {
  front: { advertiseAddress: '10.0.0.1', port: 6443 },
  members: [{ lease: 'kube-scheduler' }],
  replica: {
    host: 'h1',
    since: 1,
    lineup: {
      replicas: [1, 2].map((n) => ({
        host: `h${n}`,
        hostname: `Node${n}`,
        address: `10.0.0.${n}`,
        port: 6443,
        state: 'serving',
        since: 1,
      })),
    },
  },
};

test.each([
  [['10.0.0.2:6443'], '10.0.0.2:6443'],
  [[], '10.0.0.1:6443,10.0.0.2:6443'],
  [['10.0.0.2:6443', '10.0.0.9:6443'], '10.0.0.1:6443,10.0.0.2:6443'],
])('a roll that finds %j in the endpoint expects %s', (found, expected) => {
  expect(expectedEndpoint(record, found)).toBe(expected);
  expect(expectedEndpoint({ ...record, replica: undefined }, found)).toBe('10.0.0.1:6443');
});

test('a cluster that is alone again expects its present port, whatever its lineup says', () => {
  const lineup = { ...record.replica.lineup, replicas: record.replica.lineup.replicas.slice(0, 1) };
  const moved = { ...record, front: { ...record.front, port: 7443 }, replica: { ...record.replica, lineup } };
  expect(expectedEndpoint(moved, ['10.0.0.1:7443'])).toBe('10.0.0.1:7443');
});

test.each([
  ['baton-endpoint', 'h1', true],
  ['kube-scheduler', 'node2_1', true],
  ['kube-scheduler', 'node1_1', false],
  ['kube-scheduler', '', false],
  ['an-operator', 'node2_1', false],
])('a roll leaves out the lease %s, held by "%s": %s', (name, holderIdentity, isLeftOut) => {
  expect(isForeign({ metadata: { name }, spec: { holderIdentity } }, record)).toBe(isLeftOut);
});
