import { once } from 'node:events';
import { createGunzip } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { Api } from '../../shared/kube/api.ts';

/** `raw` is all that a watch has brought, and `events` that as JSON. */
function newWatch(more) {
  const watch = {
    raw: '',
    state: 'open',
    events: () =>
      watch.raw
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    names: () => watch.events().map(({ type, object }) => `${type} ${object.metadata.name}`),
    take(chunk) {
      watch.raw += chunk.toString('latin1');
    },
    ...more,
  };
  return watch;
}

/** One watch request, which is never made again. */
export async function openWatch(endpoint, path, accept = 'application/json', headers = {}) {
  const api = new Api(endpoint);
  onTestFinished(() => api.close());
  const response = await api.open(path, { headers: { accept, ...headers }, timeoutMs: 0 });
  expect(response.statusCode).toBe(200);
  const watch = newWatch({ headers: response.headers, close: () => api.close() });
  const body = response.headers['content-encoding'] === 'gzip' ? response.pipe(createGunzip()) : response;
  response.on('data', (lastBytes) => Object.assign(watch, { lastBytes }));
  body.on('data', watch.take).on('end', () => Object.assign(watch, { state: 'ended' }));
  for (const each of [response, body]) each.on('error', () => Object.assign(watch, { state: 'broken' }));
  return watch;
}

/** The same over WebSocket. */
export async function openSocketWatch(
  { host, port, ca, identity },
  path,
  accept = 'application/json',
  protocols = [],
) {
  const socket = new WebSocket(`wss://${host}:${port}${path}`, protocols, {
    ...{ ca, cert: identity, key: identity },
    headers: { accept, origin: 'https://localhost' },
  });
  onTestFinished(() => socket.terminate());
  const watch = newWatch({ socket });
  socket
    .on('message', watch.take)
    .on('close', (code) => Object.assign(watch, { state: code === 1000 ? 'ended' : 'broken' }));
  await once(socket, 'open');
  return watch;
}

/** The path of a watch on what happens from now on. */
export async function fromNow(baton, cluster, collection) {
  const { metadata } = await baton.kube(cluster, `${collection}?limit=1`);
  return `${collection}?watch=true&resourceVersion=${metadata.resourceVersion}`;
}
