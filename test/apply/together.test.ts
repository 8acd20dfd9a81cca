// What is decided for many files together: their clashes, their hosts and their waves.
import { expect, test } from 'vitest';
import { clashesAmong } from '../../cli/commands/apply/clashes.ts';
import { placeAll } from '../../services/roll-scheduler/api/files.ts';
import { advanceFleet } from '../../services/roll-scheduler/fleet/machine.ts';
import { membersFor } from '../../services/roll-scheduler/fleet/waves.ts';
import { capacityOf } from '../../shared/contract/capacity.ts';
import { filesRequest } from '../../shared/contract/files.ts';
import { minimalSpec } from '../support/basics.ts';

const tried = (name, fields, { action = 'create', hosts = ['north'], port } = {}) => ({
  file: { spec: { ...minimalSpec, name, ...fields }, path: `${name}.yaml`, lineOf: () => 6 },
  result: { action, foreseen: { hosts, port } },
});
const tunnel = (tunnelPort) => ({ network: { tunnel: true, tunnelPort } });
const kine = { store: { kind: 'kine', dsnFile: '/etc/dsn' } };

test.each([
  ['one port', { port: 7443 }, { port: 7443 }, 'port: a also uses port 7443'],
  ['the default tunnel port', tunnel(), tunnel(), 'network.tunnelPort: a also uses port 8132'],
  ['a port and a tunnel port', { port: 7443 }, tunnel(7443), 'network.tunnelPort: a also uses port 7443'],
  ['one database', kine, kine, 'store.dsnFile: a also uses the database in /etc/dsn'],
])('two files with %s clash only if they share a host', (_, first, second, words) => {
  const clashesOn = (...hosts) => [...clashesAmong([tried('a', first), tried('b', second, { hosts })])];
  expect(clashesOn('south', 'north')).toMatchObject([
    ['b', { message: `${words} on host north (a.yaml: line 6): give each cluster its own` }],
  ]);
  expect(clashesOn('south')).toEqual([]);
});

test('networks without tunnels do not clash, and a cluster that serves keeps the port that Baton chose', () => {
  expect(clashesAmong([tried('a', { network: {} }), tried('b', { network: {} })]).size).toBe(0);
  const clashes = clashesAmong([
    tried('a', { port: 20_001 }),
    tried('b', {}, { action: 'none', port: 20_001 }),
  ]);
  expect([...clashes.keys()]).toEqual(['a']);
});

const gibibyte = 2 ** 30;
const hostOf = (name, availableBytes = 8 * gibibyte) => ({
  name,
  up: true,
  clusters: [],
  availableBytes,
  capacity: capacityOf({ memoryBytes: 8 * gibibyte, milliCpus: 8000 }, []),
});

test('new clusters are spread over the hosts, around those that name theirs', () => {
  const placed = placeAll(
    [{ name: 'a' }, { name: 'b' }, { name: 'c', hosts: ['north'] }, { name: 'd', hosts: ['north'] }],
    [hostOf('north'), hostOf('south')],
  );
  expect(Object.fromEntries(placed.map(({ cluster, host }) => [cluster, host]))).toEqual({
    a: 'south',
    b: 'south',
    c: 'north',
    d: 'north',
  });
});

test.each([
  [
    'limits',
    { hosts: ['north'], resources: { server: { memory: '3Gi' } } },
    undefined,
    /^resources: host north has 2048Mi of memory left/,
  ],
  ['memory', {}, gibibyte, /^no host can take it: north has 512 MB free/],
])('new clusters whose %s fit one by one, but not together, are refused', (_, fields, available, words) => {
  const placed = placeAll(
    ['a', 'b'].map((name) => ({ name, ...fields })),
    [hostOf('north', available)],
  );
  expect(placed).toEqual([
    { cluster: 'a', host: 'north' },
    { cluster: 'b', problem: expect.stringMatching(words) },
  ]);
});

const request = filesRequest.parse({ id: 'f', files: 5, waveSize: 2, maxPerHost: 5 });
const membersOf = (...actions) =>
  membersFor(
    actions.map((action, at) => ({
      cluster: `c${at}`,
      host: 'north',
      action,
      fromVersion: 'v1.33.4',
      toVersion: 'v1.33.4',
    })),
    request,
  );

test('the canary is the first roll, the rest keep their order, and pruning has the last wave to itself', () => {
  const waves = (...actions) =>
    membersOf(...actions)
      .map(({ cluster, wave }) => `${wave}:${cluster}`)
      .join(' ');
  expect(waves('prune', 'update', 'create', 'roll', 'roll')).toBe('0:c3 1:c1 1:c2 2:c4 3:c0');
  expect(waves('create', 'create')).toBe('0:c0 1:c1');
  expect(waves('prune')).toBe('1:c0');
});

function afterCanary(action, report) {
  const first = { request, members: membersOf(action, 'create'), unreachable: [], wave: 0, startedAt: '' };
  return advanceFleet(
    advanceFleet(first, new Map(), 0),
    new Map([['c0', { of: 'roll', roll: 'fleet-f', report }]]),
    0,
  );
}

test('only a roll is followed by a soak', () => {
  expect(afterCanary('roll', { outcome: 'succeeded' })).toMatchObject({ wave: 0, soakUntil: 60_000 });
  expect(afterCanary('create', { outcome: 'succeeded' })).toMatchObject({ wave: 1, soakUntil: undefined });
});

test("a file's roll that is refused for a newer version has failed, since its settings were not applied", () => {
  const report = { outcome: 'refused', errorCode: 'UnexpectedVersion', fromVersion: 'v1.33.5' };
  expect(afterCanary('roll', report).stop.outcome).toBe('halted');
});
