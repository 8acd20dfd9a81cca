import { hostname } from 'node:os';
import { describe, expect, it } from 'vitest';
import { servingObjection } from '../../services/tenant-watcher/nodes/serving-names.ts';
import { readServingRequest } from '../../shared/control-plane/pki/certificates.ts';
import { minimalSpec } from '../support/basics.ts';
import { kubeletRequest } from './requests.ts';

const spec = {
  ...minimalSpec,
  network: {},
  address: 'api.example.com',
  sans: ['*.front.example.com', '2001:db8::1'],
};
const record = {
  activeSlot: 'a',
  front: { port: 6443, bindAddress: '0.0.0.0', advertiseAddress: '198.51.100.1' },
  slots: { a: { spec } },
};
const node = (name, addresses, { ready = 'True', bootID = 'another' } = {}) => ({
  metadata: { name },
  status: {
    addresses: addresses.map((address) => ({ address })),
    conditions: [{ type: 'Ready', status: ready }],
    nodeInfo: { bootID },
  },
});
const others = [node('busy', ['198.51.100.20', 'w']), node('gone', ['198.51.100.21'], { ready: 'Unknown' })];

/** The objection to a name which the node has also written into its own status. */
const objection = (name, more) =>
  servingObjection('w', ['w', name], { record, nodes: [...others, node('w', [name], more)], bootId: 'ours' });

it.each(['198.51.100.2', '2001:DB8::2', 'W.example.com', '198.51.100.21'])('a node may have %s', (name) => {
  expect(objection(name)).toBeUndefined();
});

it.each([
  ['198.51.100.1', 'names the API server'],
  ['2001:db8:0:0::1', 'names the API server'],
  ['API.example.com', 'names the API server'],
  ['eu.front.example.com', 'names the API server'],
  ['kubernetes.default', 'names the API server'],
  ['localhost', 'names the API server'],
  ['10.96.0.1', 'is in 10.96.0.0/12'],
  ['::ffff:198.51.100.1', 'is in ::/80'],
  ['10.244.1.5', 'is in 10.244.0.0/16'],
  ['127.0.0.2', 'is in 127.0.0.0/8'],
  ['hook.default.svc', 'is the name of a Service'],
  ['*.example.com', 'is not the name of a machine'],
  ['api.example.com.', 'is not the name of a machine'],
  ['198.51.100.20', 'belongs to node busy'],
  ['gone', 'belongs to node gone'],
])('a node may not have %s, which %s', (name, cause) => {
  expect(objection(name)).toContain(cause);
});

it("a node on the cluster's own host may have that host's names, and no other of the server's", () => {
  const here = { bootID: 'ours' };
  expect([objection('198.51.100.1', here), objection(hostname().toLowerCase(), here)]).toEqual([
    undefined,
    undefined,
  ]);
  expect(objection('api.example.com', here)).toContain('names the API server');
});

it('a node that does not exist has no names', () => {
  expect(servingObjection('w', ['w'], { record, nodes: [] })).toBe('the cluster has no such node');
});

describe('a signing request', () => {
  it('gives its user and its names', async () => {
    expect(readServingRequest(await kubeletRequest('w', ['w', '198.51.100.2', '2001:db8::2']))).toEqual({
      user: 'system:node:w',
      names: ['w', '198.51.100.2', '2001:db8::2'],
    });
  });

  it.each([
    ['no names', () => kubeletRequest('w')],
    ['an email address', () => kubeletRequest('w', [{ type: 'email', value: 'w' }])],
    ['an address as a DNS name', () => kubeletRequest('w', [{ type: 'dns', value: '198.51.100.2' }])],
    ['two users', () => kubeletRequest('w', ['w'], { name: 'CN=system:node:w, CN=system:node:x' })],
    ['two blocks', async () => `${await kubeletRequest('w', ['w'])}\n${await kubeletRequest('w', ['x'])}`],
    ['no PEM', async () => 'hello'],
  ])('is not read with %s', async (_, make) => {
    expect(readServingRequest(await make())).toBeUndefined();
  });
});
