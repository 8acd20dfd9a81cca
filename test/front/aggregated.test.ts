// @module-tag real

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { expect, it, onTestFinished } from 'vitest';
import { listen } from '../support/basics.ts';
import { smallStack, startRoll } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { openWatch } from '../support/watches.ts';

const cluster = 'prod';
const base = '/apis/tick.example.test/v1';

/** A stand-in for an aggregated API. Its watch counts upwards from any version, and its streams echo. */
function ticker(pem) {
  return createServer({ cert: pem, key: pem }, ({ url, headers }, response) => {
    const { pathname, searchParams } = new URL(url, 'https://ticker');
    response.setHeader('content-type', 'application/json');
    if (pathname === base)
      return response.end(
        JSON.stringify({ kind: 'APIResourceList', groupVersion: 'tick.example.test/v1', resources: [] }),
      );
    if (pathname !== `${base}/ticks`) return response.writeHead(404).end();
    if (!searchParams.has('watch')) return response.end(JSON.stringify({ user: headers['x-remote-user'] }));
    let version = Number(searchParams.get('resourceVersion'));
    const tick = () =>
      response.write(
        `${JSON.stringify({ type: 'MODIFIED', object: { metadata: { resourceVersion: String(++version) } } })}\n`,
      );
    const timer = setInterval(tick, 20);
    response.on('close', () => clearInterval(timer));
  }).on('upgrade', (_, socket) => {
    socket
      .on('error', () => {})
      .write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n');
    socket.pipe(socket);
  });
}

it("an aggregated API's watch moves, and its streams keep blue until they end or the bound cuts them", async () => {
  const baton = await Installation.start({ bounds: { watch: '0s', streams: '8s' } });
  onTestFinished(() => baton.destroy());
  await baton.apply({ name: cluster, stack: smallStack, front: 'terminate' });
  const port = await listen(ticker(readFileSync(baton.layout.slot(cluster, 'a', 'apiserver.pem'))));
  const post = (path, name, spec) =>
    baton.kube(cluster, path, { method: 'POST', body: { metadata: { name }, spec } });
  await post('/api/v1/namespaces/default/services', 'ticker', {
    type: 'ExternalName',
    externalName: 'localhost',
  });
  await post('/apis/apiregistration.k8s.io/v1/apiservices', 'v1.tick.example.test', {
    group: 'tick.example.test',
    version: 'v1',
    groupPriorityMinimum: 100,
    versionPriority: 100,
    insecureSkipTLSVerify: true,
    service: { namespace: 'default', name: 'ticker', port },
  });
  await expect.poll(() => baton.kube(cluster, `${base}/ticks`)).toEqual({ user: 'baton-admin' });

  const { identity, ...endpoint } = baton.endpoint(cluster);
  async function openStream() {
    const headers = { connection: 'Upgrade', upgrade: 'echo' };
    const [, socket] = await once(
      request({ ...endpoint, cert: identity, key: identity, path: `${base}/ticks/one/echo`, headers }).end(),
      'upgrade',
    );
    return socket.on('error', () => {});
  }
  async function echo(socket, word) {
    socket.write(word);
    return String((await once(socket, 'data'))[0]);
  }
  const [brief, endless] = [await openStream(), await openStream()];
  const watch = await openWatch(baton.endpoint(cluster), `${base}/ticks?watch=true&resourceVersion=1`);

  const roll = startRoll(baton, cluster, {});
  await roll.reached('^retiring');
  expect([await echo(brief, 'one'), await echo(endless, 'two')]).toEqual(['one', 'two']);
  brief.end();
  expect(await roll.report).toMatchObject({ outcome: 'succeeded', streamsCut: 1, watchesMoved: 1 });
  expect(endless.destroyed).toBe(true);

  const before = watch.events().length;
  await expect.poll(() => watch.events().length).toBeGreaterThan(before);
  const versions = watch.events().map(({ object }) => Number(object.metadata.resourceVersion));
  expect(versions).toEqual(versions.map((_, index) => index + 2));
});
