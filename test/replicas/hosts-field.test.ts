import { expect, test } from 'vitest';
import { sharedAddressOf } from '../../shared/contract/cluster.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { parseYaml } from '../../shared/contract/yaml.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const spread = { ...minimalSpec, store: { kind: 'etcd' }, hosts: ['a', 'b', 'c'] };
const parse = (fields) =>
  parseYaml(clusterSpec, Buffer.from(JSON.stringify({ ...spread, ...fields })), 'BadSpec');

test.each([
  ["two hosts for Baton's etcd", { hosts: ['a', 'b'] }, 'name one host, or three'],
  ["Baton's Postgres", { store: { kind: 'kine' } }, 'store.dsnFile'],
  ['a host that is named twice', { hosts: ['a', 'b', 'a'] }, 'a is named twice'],
  ['both host and hosts', { host: 'a' }, 'use one of them'],
  ['a pass-through front', { front: 'passthrough' }, 'front: terminate'],
  ['one address for all hosts', { advertiseAddress: '192.0.2.7' }, "host's config.yaml"],
  ['a front on loopback', { bindAddress: '127.0.0.1' }, 'set it to 0.0.0.0'],
  ['a link', { links: ['apiserver'] }, 'remove it'],
  ['a URL as the address', { address: 'https://prod.example.com' }, 'perhaps a port'],
  ['a port that cannot be', { address: 'prod.example.com:70000' }, 'perhaps a port'],
])('a file with %s is refused with the remedy', (_, fields, remedy) => {
  expect(thrownBy(() => parse(fields)).message).toContain(remedy);
});

test("two hosts may share a Postgres of the user's, and one host may have anything", () => {
  expect(parse({ hosts: ['a', 'b'], store: { kind: 'kine', dsnFile: '/etc/dsn' } }).hosts).toEqual([
    'a',
    'b',
  ]);
  expect(parse({ hosts: ['a'], store: { kind: 'kine' }, front: 'passthrough' }).hosts).toEqual(['a']);
});

test("an address has the front's port unless it names another", () => {
  const addresses = ['prod.example.com', '192.0.2.7:443'].map((address) =>
    sharedAddressOf(parse({ address }), 6443),
  );
  expect(addresses).toEqual([
    { name: 'prod.example.com', port: 6443 },
    { name: '192.0.2.7', port: 443 },
  ]);
});
