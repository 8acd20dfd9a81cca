// The server here is a stand-in, which can be down, start slowly or drop a request.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { Api } from '../../../shared/kube/api.ts';
import { sleep, within } from '../../../shared/system/time.ts';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

/** How long something that must not happen is given to happen. */
const quietMs = 200;
const withToken = { authorization: 'Bearer x' };

/** A front whose server has died. */
async function setUp(limits) {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const state = { seen: [], readyz: 'ok', drops: 0 };
  const server = createServer({ cert: pem, key: pem }, async (request, response) => {
    if (request.url === '/readyz')
      return response.writeHead(state.readyz === 'ok' ? 200 : 500).end(state.readyz);
    state.seen.push(`${request.method} ${request.url} ${(await text(request)).length}`);
    if (state.drops-- > 0) request.socket.destroy();
    else response.end('ok');
  });
  const port = await listen(server);
  await once(server.close(), 'close');
  const front = await openFront(keys, port, limits);
  await front.follow('a', port, {}, { process: undefined });
  const api = new Api({ host: front.host, port: front.port, ca: readFileSync(keys.serverCa, 'utf8') });
  onTestFinished(() => api.close());
  return { state, front, api, server, start: (at = port) => listen(server, at) };
}

test('requests wait while the server is down and while it starts, and then each is sent once, whole', async () => {
  const { state, api, start } = await setUp();
  const answers = Promise.all([
    api.fetch('/write', { method: 'POST', body: 'x'.repeat(1_000_000) }),
    api.fetch('/api/v1/pods'),
  ]);
  expect(await within(answers, quietMs)).toBeUndefined();
  state.readyz = '[+]ping ok\n[-]poststarthook/rbac/bootstrap-roles failed';
  await start();
  expect(await within(answers, quietMs)).toBeUndefined();
  expect(state.seen).toEqual([]);
  state.readyz = 'ok';
  expect((await answers).map(({ status }) => status)).toEqual([200, 200]);
  expect(state.seen.toSorted()).toEqual([
    'GET /api/v1/pods 0',
    expect.stringMatching(/^POST \/write 100000\d$/),
  ]);
});

test('a request that first finds the server listening still waits for its start', async () => {
  const { state, api, start } = await setUp();
  state.readyz = '[-]informer-sync failed';
  await start();
  expect((await api.fetch('/readyz')).status).toBe(500);
  const answer = api.fetch('/write', { method: 'POST' });
  await sleep(quietMs);
  expect(state.seen).toEqual([]);
  // A server that has started answers for itself, however unwell.
  state.readyz = '[-]kms-providers failed';
  expect((await answer).status).toBe(200);
});

test('a waiting request follows a server that has come back on another port', async () => {
  const { api, front, start } = await setUp();
  const answer = api.fetch('/write', { method: 'POST' });
  expect(await within(answer, quietMs)).toBeUndefined();
  await front.follow('a', await start(0));
  expect((await answer).status).toBe(200);
});

test('at the bound a request gets 503, and a health check gets it without waiting', async () => {
  const { api } = await setUp({ holdMs: 1000 });
  const [write, health] = await Promise.all([api.fetch('/write', { method: 'POST' }), api.fetch('/readyz')]);
  expect(write).toMatchObject({ status: 503, body: expect.stringContaining('has waited for 1 s') });
  expect(health).toMatchObject({ status: 503, body: expect.not.stringContaining('waited') });
});

test('the room is bounded, anonymous clients cannot fill it, and a client that leaves frees its place', async () => {
  const { state, api, start } = await setUp({ heldBytes: { known: 20_000, anonymous: 20_000 } });
  const leaving = new AbortController();
  const twice = (options) =>
    [1, 2].map(() => api.fetch('/write', { method: 'POST', ...options }).catch(() => 'left'));
  const full = { status: 503, body: expect.stringContaining('no room') };
  expect(await Promise.race(twice({ signal: leaving.signal }))).toMatchObject(full);
  const known = twice({ headers: withToken });
  expect(await Promise.race(known)).toMatchObject(full);

  leaving.abort();
  await eventually(async () =>
    expect(
      await within(
        api.fetch('/later').catch(() => {}),
        quietMs,
      ),
    ).toBeUndefined(),
  );
  await start();
  expect((await Promise.all(known)).map(({ status }) => status).toSorted()).toEqual([200, 503]);
  expect(state.seen.filter((line) => line.startsWith('POST'))).toHaveLength(1);
});

test.each([
  ['POST', '/api/v1/namespaces', 1, 502, 1],
  ['DELETE', '/api/v1/namespaces/x', 1, 502, 1],
  ['GET', '/api/v1/namespaces/x/pods/y/proxy/pay', 1, 502, 1],
  ['GET', '/api/v1/pods', 1, 200, 2],
  ['GET', '/api/v1/pods', 2, 502, 2],
])(
  '%s %s, dropped %i times by a server that has seen it, gets %i and is sent %i times',
  async (method, path, drops, status, sent) => {
    const { state, api, start } = await setUp();
    state.drops = drops;
    await start();
    expect((await api.fetch(path, { method })).status).toBe(status);
    expect(state.seen).toHaveLength(sent);
  },
);
