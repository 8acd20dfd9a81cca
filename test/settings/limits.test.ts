import { expect, test } from 'vitest';
import { pickHost } from '../../services/roll-scheduler/hosts/pick.ts';
import { checkLimits } from '../../services/slot-placer/lifecycle/promises.ts';
import { capacityOf, shortfall } from '../../shared/contract/capacity.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { limitsOf } from '../../shared/control-plane/members/limits.ts';
import { changedSettings, goVariables, limitSettings } from '../../shared/system/runner/limits.ts';
import { processRunner } from '../../shared/system/runner/process.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';
import { hostWithDirs } from '../support/placer.ts';

const gi = 2 ** 30;
const parse = (resources, fields) =>
  parseInput(clusterSpec, { ...minimalSpec, resources, ...fields }, 'BadSpec');

test.each([
  [2, 2000],
  ['2', 2000],
  [0.5, 500],
  ['1.001', 1001],
  ['250m', 250],
])('a cpu of %j is %d thousandths of a core', (cpu, milliCpus) => {
  expect(limitsOf(parse({ server: { cpu } }), { name: 'k3s', role: 'server' })).toEqual({ milliCpus });
});

test.each([
  [
    { server: { cpu: '5m' } },
    {},
    'resources.server.cpu: expected a number of cores such as 2, 0.5 or 500m, of at least 100m, got "5m"',
  ],
  [{ server: { cpu: -1 } }, {}, 'expected a number of cores'],
  [{ server: { cpu: true } }, {}, 'expected a number of cores'],
  [{ server: { memory: '2m' } }, {}, 'expected a size such as 512Mi or 2Gi, of at least 256Mi, got "2m"'],
  [{ scheduler: { memory: '32Mi' } }, {}, 'of at least 64Mi'],
  [{ apiserver: { cpu: 1 } }, {}, 'unknown field "resources.apiserver"'],
  [{ kine: { cpu: 1 } }, { store: { kind: 'etcd' } }, 'the store is not kine'],
  [{ store: { cpu: 1 } }, { store: { kind: 'kine', dsnFile: '/dsn' } }, 'Baton does not run this store'],
  [{ scheduler: { cpu: 1 } }, { stack: ['store', 'front', 'server'] }, 'the stack has no scheduler'],
  [
    { scheduler: { cpu: 1 } },
    { distribution: 'k3s', version: 'v1.33.4+k3s1' },
    'limit it with resources.server',
  ],
])('%j with %j is refused', (resources, fields, why) => {
  expect(thrownBy(() => parse(resources, fields)).message).toContain(why);
});

test.each([
  ['kube-apiserver', 'server', 1000],
  ['kube-controller-manager', 'controller', 2000],
  ['kube-scheduler', 'controller', 3000],
  ['kine', 'store', 4000],
  ['postgres', 'store', 5000],
  ['next-etcd', 'store', 5000],
  ['postgres', 'vault', undefined],
  ['external-secrets', 'addon', undefined],
])('%s as a %s has a limit of %s', (name, role, milliCpus) => {
  const parts = ['server', 'controllerManager', 'scheduler', 'kine', 'store'];
  const spec = parse(Object.fromEntries(parts.map((part, at) => [part, { cpu: at + 1 }])));
  expect(limitsOf(spec, { name, role })?.milliCpus).toBe(milliCpus);
});

test('systemd and Go are told of the limits that there are', () => {
  const limits = { memoryBytes: gi, milliCpus: 2505 };
  expect(limitSettings(limits)).toEqual([`MemoryMax=${gi}`, 'MemorySwapMax=0', 'CPUQuota=251%']);
  expect(goVariables(limits)).toEqual({ GOMEMLIMIT: '819MiB', GOMAXPROCS: '3' });
  expect([limitSettings(undefined), goVariables(undefined)]).toEqual([[], {}]);
  expect(changedSettings({ milliCpus: 500 })).toEqual([
    'MemoryMax=infinity',
    'MemorySwapMax=infinity',
    'CPUQuota=50%',
  ]);
});

const total = { memoryBytes: 8 * gi, milliCpus: 4000 };
const large = { server: { memory: '2Gi', cpu: 1 }, store: { memory: '1Gi' } };
const small = { server: { memory: '1Gi' } };

test('each member is promised once, and the largest slot once more', () => {
  expect(capacityOf(total, [small, undefined, large, small])).toEqual({
    total,
    promised: { memoryBytes: 7 * gi, milliCpus: 2000 },
    secondSlot: { memoryBytes: 2 * gi, milliCpus: 1000 },
  });
});

test('limits fit up to the last byte, with room for their second slot', () => {
  const host = capacityOf(total, [large, small]);
  expect(shortfall(host, { server: { memory: '2Gi' } })).toBeUndefined();
  expect(shortfall(host, { server: { memory: '2049Mi' } })).toMatch(
    /^has 2048Mi of memory left to promise, and the limits need 2050Mi/,
  );
  expect(shortfall(host, { server: { cpu: 2 } })).toMatch(
    /^has 2000m of cpu left to promise, and the limits need 3000m/,
  );
});

test('on a host that has shrunk, a cluster may keep or lower its limits, and one without limits may come', () => {
  const host = capacityOf({ ...total, memoryBytes: 2 * gi }, [large]);
  expect([shortfall(host, large, large), shortfall(host, small, large), shortfall(host, undefined)]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  expect(shortfall(host, large, small)).toMatch(/^has 0Mi of memory left/);
});

test('a host is left out if it lacks the room or the cgroups, even if it is named', () => {
  const host = (name, capacity, clusters = []) => ({
    name,
    up: true,
    clusters,
    availableBytes: 8 * gi,
    capacity,
  });
  const hosts = [
    host('full', capacityOf(total, [large, large])),
    host('plain', { ...capacityOf(total, []), cannotLimit: { cpu: 'it has no cgroups' } }),
    host('free', capacityOf(total, [small]), ['other']),
  ];
  expect([pickHost(hosts, undefined, large), pickHost(hosts, undefined, small)]).toEqual(['free', 'plain']);
  expect(thrownBy(() => pickHost(hosts, 'full', small)).message).toContain('full has 0Mi of memory left');
  expect(thrownBy(() => pickHost(hosts, 'plain', large)).message).toContain(
    'plain cannot limit cpu, since it has no cgroups',
  );
});

test('a host itself refuses limits that it cannot enforce, or has no room for', () => {
  const { host } = hostWithDirs();
  const check = (runner, resources) =>
    checkLimits({ ...host, config: { host: 'a' }, runner }, parse(resources));
  const limiting = { limiter: { obstacle: () => undefined } };
  expect(() => check(processRunner, undefined)).not.toThrow();
  expect(() => check(limiting, { scheduler: { memory: '64Mi' } })).not.toThrow();
  expect(thrownBy(() => check(processRunner, small))).toEqual({
    code: 'NoRoom',
    message: expect.stringMatching(
      /^resources: host .* cannot limit memory, since its runner has no cgroups.*baton host install/,
    ),
  });
  expect(thrownBy(() => check(limiting, { server: { memory: '999999Gi' } })).message).toContain(
    'left to promise',
  );
});
