import { createServer as createHttp2Server } from 'node:http2';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { endpointsOf, shareAnEndpoint } from '../../shared/contract/cluster-store.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { answeringEndpoint } from '../../shared/control-plane/stores/endpoints.ts';
import { framed } from '../../shared/kube/grpc.ts';
import { encode } from '../../shared/kube/protobuf.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { listen, minimalSpec, thrownBy } from '../support/basics.ts';

const [a, b, c] = [1, 2, 3].map((last) => `https://10.0.0.${last}:2379`);
const storeWith = (external) => ({ kind: 'etcd', external });
const parse = (external, fields) =>
  parseInput(clusterSpec, { ...minimalSpec, store: storeWith(external), ...fields }, 'BadSpec');

test('either field gives the endpoints', () => {
  expect(endpointsOf(parse({ endpoint: a }, { front: 'passthrough' }).store)).toEqual([a]);
  expect(endpointsOf(parse({ endpoints: [a, b] }).store)).toEqual([a, b]);
  expect(endpointsOf({ kind: 'etcd' })).toEqual([]);
});

test.each([
  [{}, {}, 'store.external: it needs endpoint or endpoints'],
  [{ endpoint: a, endpoints: [b] }, {}, 'endpoint is set too'],
  [{ endpoints: [a, a] }, {}, `${a} is named twice`],
  [{ endpoints: [a, 'http://10.0.0.2:2379'] }, {}, 'use https for all of them'],
  [{ endpoints: [a, 'etcd:2379'] }, {}, 'endpoints.1: expected https://ADDRESS:PORT'],
  [{ endpoints: [a, b] }, { front: 'passthrough' }, 'several endpoints need `front: terminate`'],
  [{ endpoints: [a, b] }, { distribution: 'k3s', version: 'v1.33.4+k3s1' }, 'need `front: terminate`'],
])('%j with %j is refused', (external, fields, why) => {
  expect(thrownBy(() => parse(external, fields)).message).toContain(why);
});

test('two stores are the same etcd if they have an endpoint in common', () => {
  expect(shareAnEndpoint(storeWith({ endpoint: b }), storeWith({ endpoints: [a, b] }))).toBe(true);
  expect(shareAnEndpoint(storeWith({ endpoint: c }), storeWith({ endpoints: [a, b] }))).toBe(false);
  expect(shareAnEndpoint({ kind: 'etcd' }, { kind: 'etcd' })).toBe(false);
});

const urlOf = (port) => `http://127.0.0.1:${port}`;
const dead = async () => urlOf(await findFreePort());
const silent = async () => urlOf(await listen(createServer()));
async function memberOf(clusterId) {
  const answer = framed(encode({ 1: encode({ 1: clusterId }) }));
  return urlOf(await listen(createHttp2Server((_, response) => response.end(answer))));
}
const choose = (endpoints) => answeringEndpoint({ spec: { store: storeWith({ endpoints }) }, pki: String });

test('neither a dead nor a silent endpoint holds up the choice', async () => {
  const urls = [await silent(), await dead(), await memberOf(7)];
  const began = performance.now();
  expect(await choose(urls)).toBe(urls[2]);
  // A call waits 5 s for its answer.
  expect(performance.now() - began).toBeLessThan(4000);
});

test('members of different etcds are refused', async () => {
  await expect(choose([await memberOf(7), await memberOf(8)])).rejects.toMatchObject({
    code: 'WrongStore',
    message: expect.stringContaining('belong to different etcds'),
  });
});

test('if none answers, the error has the reason of each', async () => {
  const urls = [await dead(), await dead()];
  await expect(choose(urls)).rejects.toThrow(
    new RegExp(urls.map((url) => `${url}: .*ECONNREFUSED`).join('.*')),
  );
});
