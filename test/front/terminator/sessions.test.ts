// The server here is a stand-in that speaks HTTP/2, and shows on which connection each watch has come.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, constants, createSecureServer } from 'node:http2';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

const line = (resourceVersion, padding) =>
  `${JSON.stringify({ type: 'ADDED', object: { metadata: { resourceVersion }, padding } })}\n`;

const bookmark = `${JSON.stringify({ type: 'BOOKMARK', object: { metadata: { resourceVersion: '2' } } })}\n`;
const gone = '{"type":"ERROR","object":{"code":410}}\n';

async function setUp({ settings, intercept } = {}) {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  async function startSlot() {
    const slot = { watches: new Set(), sessions: [], sockets: [] };
    const server = createSecureServer({ cert: pem, key: pem, settings })
      .on('secureConnection', (socket) => slot.sockets.push(socket))
      .on('session', (session) => slot.sessions.push(session))
      .on('stream', (stream, headers) => {
        stream.on('error', () => {});
        if (intercept?.(stream, headers)) return;
        slot.watches.add(Object.assign(stream, { headers }).on('close', () => slot.watches.delete(stream)));
        stream.respond({ 'content-type': 'application/json' });
        stream.write(line(String(Number(/resourceVersion=(\d+)/.exec(headers[':path'])[1]) + 1)));
      });
    onTestFinished(() => slot.sockets.forEach((socket) => void socket.destroy()));
    return Object.assign(slot, { port: await listen(server) });
  }
  const slot = await startSlot();
  const front = await openFront(keys, slot.port);
  function openClient() {
    const session = connect(`https://${front.host}:${front.port}`, { ca: readFileSync(keys.serverCa) });
    onTestFinished(() => session.destroy());
    return async (headers) => {
      const stream = session.request({ ':path': '/api/v1/pods?watch=1&resourceVersion=1', ...headers });
      const [answer] = await once(
        stream.on('error', () => {}),
        'response',
      );
      return Object.assign(stream, { status: answer[':status'] });
    };
  }
  const fates = (each = slot) => front.release({ backend: `${front.host}:${each.port}` });
  return { slot, startSlot, front, openClient, fates };
}

const many = (count, make) => Promise.all(Array.from({ length: count }, () => make()));

function versionsIn(stream) {
  const versions = [];
  stream.on('data', (chunk) => versions.push(...String(chunk).match(/\d+/g).map(Number)));
  return versions;
}

test("one client's watches share connections as far as the server allows, and another client has its own", async () => {
  const { slot, openClient } = await setUp({ settings: { maxConcurrentStreams: 10 } });
  await many(25, openClient());
  expect([slot.watches.size, slot.sessions.length]).toEqual([25, 3]);
  await openClient()();
  expect(slot.sessions).toHaveLength(4);
});

test('a server gets repeated headers apart and byte for byte, and no user that the client names', async () => {
  const { slot, openClient } = await setUp();
  await openClient()({
    'impersonate-group': ['\xc3\xa4', 'b'],
    'x-remote-user': 'root',
    ':authority': 'kubernetes',
  });
  const [{ headers }] = slot.watches;
  expect(headers).toMatchObject({ 'impersonate-group': '\xc3\xa4, b', ':authority': 'kubernetes' });
  expect(headers).not.toHaveProperty('x-remote-user');
});

test('watches move to the next server over one connection, and the former connection closes', async () => {
  const { slot, startSlot, front, openClient, fates } = await setUp();
  const all = (await many(20, openClient())).map(versionsIn);
  await eventually(() => expect(all).toEqual(Array(20).fill([2])));
  const next = await startSlot();
  await front.follow('b', next.port);
  await eventually(() => expect([all, slot.watches.size]).toEqual([Array(20).fill([2, 3]), 0]));
  expect([await fates(), next.sessions.length]).toMatchObject([{ watchesMoved: 20, watchesEnded: 0 }, 1]);
  await eventually(() => expect(slot.sockets[0].destroyed).toBe(true));
});

test('a watch that its client ends is ended on the server, and its neighbour goes on', async () => {
  const { slot, openClient } = await setUp();
  const [leaving, staying] = await many(2, openClient());
  const versions = versionsIn(staying);
  leaving.close(constants.NGHTTP2_CANCEL);
  await eventually(() => expect(slot.watches.size).toBe(1));
  for (const watch of slot.watches) watch.write(line('3'));
  await eventually(() => expect(versions).toEqual([2, 3]));
});

test('a watch that is not read holds back only itself', async () => {
  const { slot, openClient } = await setUp();
  const watch = openClient();
  await watch();
  const versions = versionsIn(await watch());
  const [unread, read] = slot.watches;
  for (let count = 0; count < 100; count++) unread.write(line('3', 'x'.repeat(50_000)));
  for (let version = 3; version < 20; version++) {
    read.write(line(String(version)));
    await eventually(() => expect(versions.at(-1)).toBe(version));
  }
  expect(unread.writableLength).toBeGreaterThan(3_000_000);
});

test('when the server says goodbye at a bad token, its watches go on, and those that it has not taken are sent again', async () => {
  const { slot, openClient } = await setUp({
    intercept(stream, { authorization }) {
      const { session } = stream;
      if (session.lastTaken) return stream.close(constants.NGHTTP2_REFUSED_STREAM) ?? true;
      if (!authorization) return false;
      session.lastTaken = stream.id;
      stream.respond({ ':status': 401 }, { endStream: true });
      return session.goaway(constants.NGHTTP2_NO_ERROR, stream.id) ?? true;
    },
  });
  const watch = openClient();
  const versions = versionsIn(await watch());
  const later = await Promise.all([watch({ authorization: 'Bearer bad' }), watch(), watch()]);
  expect([later.map(({ status }) => status), slot.sessions.length]).toEqual([[401, 200, 200], 2]);
  for (const each of slot.watches) each.write(line('3'));
  await eventually(() => expect(versions).toEqual([2, 3]));
});

test.each([
  ['times it out', 0, ({ watches }) => watches.forEach((watch) => void watch.end(bookmark))],
  ['resets it', 1, ({ watches }) => watches.forEach((watch) => void watch.destroy(new Error()))],
  ['closes the connection', 1, ({ sockets }) => sockets[0].destroy()],
  ['resets the connection', 1, ({ sockets }) => sockets[0]._parent.resetAndDestroy()],
])('a watch ends cleanly if its server %s, and %i count as ended', async (_, watchesEnded, act) => {
  const { slot, startSlot, front, openClient, fates } = await setUp();
  const watch = await openClient()();
  await once(watch, 'readable');
  act(slot);
  expect(await text(watch)).toBe(line('2'));
  await front.follow('b', (await startSlot()).port);
  expect(await fates()).toMatchObject({ watchesEnded });
});

test.each([
  ['has the rest', ['3'], (stream) => stream.end(line('3') + bookmark)],
  ['has no more', [], (stream) => stream.end()],
  ['has forgotten the version', [], (stream) => stream.end(gone)],
  ['is slow to say so', [], (stream) => setTimeout(() => stream.end(gone), 1300)],
  ['ignores the version', ['2'], (stream) => stream.end(line('2'))],
  ['ignores it, and keeps no order', ['2', '1'], (stream) => stream.end(line('2') + line('1'))],
])('a watch that its server drops is asked for once more, if that server %s', async (_, rest, answer) => {
  const asked = [];
  const { startSlot, front, openClient, fates } = await setUp({
    intercept(stream, headers) {
      asked.push(/resourceVersion=(\d+)/.exec(headers[':path'])[1]);
      stream.respond({ 'content-type': 'application/json' });
      return asked.length === 1 ? stream.end(line('2')) : answer(stream);
    },
  });
  expect(await text(await openClient()())).toBe(['2', ...rest].map((version) => line(version)).join(''));
  expect(asked).toEqual(['1', '2']);
  await front.follow('b', (await startSlot()).port);
  expect(await fates()).toMatchObject({ watchesEnded: 0 });
});
