import { describe, expect, it } from 'vitest';
import { changesBetween } from '../../services/roll-scheduler/operations/changes.ts';
import { requireApartFromHost } from '../../services/slot-placer/lifecycle/network.ts';
import { kubeProxyVersion, tunnelNetwork } from '../../services/tenant-watcher/addons/wish.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { imageOf } from '../../shared/contract/network.ts';
import { dnsAddress, networkOf } from '../../shared/contract/network-rules.ts';
import { withBlocked } from '../../shared/contract/nodes.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { minimalSpec } from '../support/basics.ts';

const read = (fields) => parseInput(clusterSpec, { ...minimalSpec, ...fields }, 'BadSpec');

describe('a file', () => {
  it.each([
    [{ podCidr: '10.96.0.0/16' }, 'network.podCidr: 10.96.0.0/16 overlaps the service range, 10.96.0.0/12'],
    [
      { podCidr: '10.1.0.0/16,fd00::/56', serviceCidr: '10.2.0.0/16,fd00:0:0:1::/112' },
      'fd00::/56 overlaps the service range, fd00:0:0:1::/112',
    ],
    [{ podCidr: '127.0.0.0/16' }, 'overlaps 127.0.0.0/8, which is reserved'],
    [{ podCidr: '10.244.0.0' }, 'expected an IPv4 range of /8 to /24'],
    [{ podCidr: '10.244.0.0/25' }, 'expected an IPv4 range of /8 to /24'],
    [{ podCidr: '10.244.0.256/16' }, 'expected an IPv4 range'],
    [{ podCidr: 'fd00::/56,10.244.0.0/16' }, 'expected an IPv4 range'],
    [{ podCidr: '10.1.0.0/16,10.2.0.0/16' }, 'a comma and an IPv6 range of /48 to /64'],
    [{ podCidr: '10.1.0.0/16,fd00::/56,fd01::/56' }, 'expected an IPv4 range'],
    [{ podCidr: ['10.1.0.0/16'] }, 'got a list'],
    [{ serviceCidr: '10.0.0.0/8' }, 'expected an IPv4 range of /12 to /28'],
    [{ serviceCidr: '10.96.0.0/16,fd00::/112' }, 'so the pods need one too'],
    [{ dnsDomain: 'a { b' }, 'expected a DNS name'],
    [{ imageRepository: 'https://registry.example.com' }, 'without a scheme or a tag'],
    [{ images: { dns: 'example.com/coredns:v1' } }, 'without a scheme or a tag'],
  ])('is refused with the network %j', (network, cause) => {
    expect(() => read({ network })).toThrow(cause);
  });

  it.each([
    [{ advertiseAddress: '10.244.3.1' }, "10.244.0.0/16 contains the cluster's own address, 10.244.3.1"],
    [{ stack: ['store', 'front', 'server'] }, 'it needs controllerManager'],
    [{ distribution: 'k3s', version: 'v1.34.3+k3s1' }, 'it needs distribution kubernetes'],
    [{ port: 8132, network: { tunnel: true } }, 'already uses port 8132'],
    [
      { network: { podCidr: '10.1.0.0/16' }, args: { controllerManager: ['--cluster-cidr=10.1.0.0/16'] } },
      'use one of them',
    ],
  ])('is refused with a network and %j', (fields, cause) => {
    expect(() => read({ network: {}, ...fields })).toThrow(cause);
  });

  it("takes an adopted cluster's ranges from its flags", () => {
    const args = {
      apiserver: ['--service-cluster-ip-range=172.20.0.0/16'],
      controllerManager: ['--cluster-cidr=172.21.0.0/16'],
    };
    const spec = read({ network: {}, args });
    expect(networkOf(spec)).toMatchObject({ serviceCidr: '172.20.0.0/16', podCidr: '172.21.0.0/16' });
    expect(dnsAddress(spec)).toBe('172.20.0.10');
  });

  it('names images one by one, or by their registry', () => {
    const network = { imageRepository: 'example.com:5000/k8s', images: { dns: 'example.com/dns' } };
    expect([imageOf(network, 'kubeProxy', 'v1.37.3'), imageOf(network, 'dns', 'v1')]).toEqual([
      'example.com:5000/k8s/kube-proxy:v1.37.3',
      'example.com/dns:v1',
    ]);
  });
});

it("a range may not overlap the host's network, but may have the pods of a host that is also a node", () => {
  const on = (name, cidr) => () =>
    requireApartFromHost(networkOf(read({ network: {} })), { [name]: [{ cidr }] });
  expect(on('eth0', '10.1.2.3/8')).toThrow(
    "10.244.0.0/16 overlaps the host's own network, 10.1.2.3/8 on eth0",
  );
  expect(on('eth0', '10.100.0.5/24')).toThrow('network.serviceCidr: 10.96.0.0/12 overlaps');
  expect(on('eth0', '10.1.2.3/16')).not.toThrow();
  expect(on('cni0', '10.244.0.1/24')).not.toThrow();
});

describe('a later file', () => {
  const placed = { host: 'a', port: 6443, bindAddress: '0.0.0.0', advertiseAddress: '198.51.100.1' };
  const changes = (from, to) =>
    changesBetween(read({ network: from, front: 'terminate' }), placed, read({ network: to })).map(
      ({ field }) => field,
    );

  it('may add a network, spell out a default, and turn add-ons on or off', () => {
    expect(changes(undefined, { podCidr: '10.7.0.0/16' })).toContain('network.podCidr');
    expect(changes({}, { podCidr: '10.244.0.0/16', dns: true })).toEqual([]);
    expect(changes({}, { dns: false, tunnel: true })).toEqual(['network.dns', 'network.tunnel']);
  });

  it.each([
    [{}, { podCidr: '10.245.0.0/16' }, 'network.podCidr is fixed'],
    [{}, { podCidr: '10.244.0.0/16,fd00::/56' }, 'network.podCidr is fixed'],
    [undefined, { serviceCidr: '10.7.0.0/16' }, 'it is 10.96.0.0/12, and cannot become 10.7.0.0/16'],
    [{}, { dnsDomain: 'other.local' }, 'network.dnsDomain is fixed'],
    [{ tunnel: true }, { tunnel: true, tunnelPort: 9000 }, 'Turn the tunnel off first'],
    [{}, undefined, 'its ranges are fixed for life'],
  ])('may not go from %j to %j', (from, to, cause) => {
    expect(() => changes(from, to)).toThrow(cause);
  });
});

describe("kube-proxy's version", () => {
  const slot = (version, emulates, network = {}) => ({
    spec: { ...minimalSpec, version, network },
    emulates,
  });
  const steady = (a, previous) => ({ activeSlot: 'a', slots: { a }, previous });
  const rolling = (a, b, stage, previous) => ({
    activeSlot: stage === 'retiring' ? 'b' : 'a',
    slots: { a, b },
    roll: { from: 'a', to: 'b', stage, target: b },
    previous,
  });
  const [old, patched, next, emulating] = [
    slot('v1.36.7'),
    slot('v1.36.8'),
    slot('v1.37.3'),
    slot('v1.37.3', '1.36'),
  ];

  it.each([
    ['is the server’s', steady(next, patched), 'v1.36.8', 'v1.37.3'],
    ['stays while the old server may have clients', rolling(patched, next, 'retiring'), 'v1.36.8', 'v1.36.8'],
    ['goes back before a rollback commits', rolling(patched, old, 'placing'), 'v1.36.8', 'v1.36.7'],
    [
      'stays for a rollback that is only being checked',
      rolling(patched, old, 'claimed'),
      'v1.36.8',
      'v1.36.8',
    ],
    ['stays on the emulated minor', steady(emulating, patched), 'v1.36.7', 'v1.36.8'],
    ['stays there after further rolls', steady(emulating, emulating), 'v1.36.8', 'v1.36.8'],
    ['begins on the emulated minor', steady(emulating), undefined, 'v1.36.0'],
    ['stays through a finalize', rolling(emulating, next, 'placed', patched), 'v1.36.8', 'v1.36.8'],
  ])('%s', (_, record, deployed, wanted) => {
    expect(kubeProxyVersion(record, deployed)).toBe(wanted);
  });

  it('has tunnels beside it from before a roll that adds them until after a roll that removes them', () => {
    const tunnelled = slot('v1.36.8', undefined, { tunnel: true });
    const records = [
      rolling(patched, tunnelled, 'placing'),
      rolling(tunnelled, patched, 'retiring'),
      steady(patched),
    ];
    expect(records.map((record) => tunnelNetwork(record) !== undefined)).toEqual([true, true, false]);
  });
});

it('counts kube-proxy among what blocks the next minor, unless its tag is no version', () => {
  const groups = [
    ['kubelet', 'v1.34.0'],
    ['kubelet', 'v1.33.9'],
    ['kube-proxy', 'v1.33.9'],
    ['kube-proxy', 'latest'],
  ].map(([program, version]) => ({ program, version }));
  expect(withBlocked(groups, 'v1.36.8').map(({ blocks }) => blocks)).toEqual([
    undefined,
    '1.37',
    '1.37',
    undefined,
  ]);
});
