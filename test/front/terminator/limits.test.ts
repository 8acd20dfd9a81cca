// The server here is a stand-in, which shows what has reached it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2, constants } from 'node:http2';
import { createServer } from 'node:https';
import { connect as connectTcp } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { Api, using } from '../../../shared/kube/api.ts';
import { sleep } from '../../../shared/system/time.ts';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';
import { Peer } from '../relay/support.ts';

const megabyte = Buffer.alloc(1 << 20);

async function setUp(limits) {
  const keys = await makeKeys();
  const seen = { requests: [], sentMegabytes: 0, open: 0 };
  const pem = readFileSync(keys.serving);
  const server = createServer({ cert: pem, key: pem, maxHeaderSize: 1 << 20 }, async (request, response) => {
    seen.open++;
    response.on('close', () => seen.open--);
    seen.requests.push({ url: request.url, body: await text(request).catch(() => 'broken off') });
    if (request.url === '/half') return response.write('half', () => response.destroy());
    if (request.url === '/hang') return;
    if (request.url === '/echo')
      response.setHeader('x-content-type-options', ['nosniff', request.headers.last]);
    const pour = () => {
      seen.sentMegabytes++;
      response.write(megabyte);
    };
    if (request.url === '/endless') return response.on('drain', pour) && pour();
    response.end('ok');
  });
  server.maxHeadersCount = 0;
  const front = await openFront(keys, await listen(server), limits);
  const endpoint = { host: front.host, port: front.port, ca: readFileSync(keys.serverCa, 'utf8') };
  const own = (connection) => {
    onTestFinished(() => connection.destroy());
    return connection.on('error', () => {});
  };
  return {
    seen,
    tcp: () => new Peer(own(connectTcp(endpoint))),
    tls: () => own(connect(endpoint)),
    http2: () => own(connectHttp2(`https://${front.host}:${front.port}`, endpoint)),
    neighbour: async (headers) =>
      (await using(new Api(endpoint), (api) => api.fetch('/neighbour', { headers }))).status,
  };
}

const closed = (emitter) => new Promise((resolve) => emitter.on('error', () => {}).once('close', resolve));

test('a handshake that never comes, and headers that trickle, are given up at the bound', async () => {
  const { tcp, tls, http2, seen } = await setUp({ firstRequestMs: 500 });
  const [silent, slow] = [tcp(), new Peer(tls())];
  slow.socket.write('GET / HTTP/1.1\r\n');
  const trickle = setInterval(() => slow.socket.write('x: y\r\n'), 20);
  onTestFinished(() => clearInterval(trickle));
  await closed(http2());
  await eventually(() => expect([silent.ended, slow.ended]).toEqual([true, true]));
  expect(seen.requests).toEqual([]);
});

test('an idle connection is closed, and one with an open request is not', async () => {
  const { http2 } = await setUp({ idleMs: 100 });
  const [idle, busy] = [http2(), http2()];
  const hanging = busy.request({ ':path': '/hang' }).on('error', () => {});
  await text(busy.request({ ':path': '/' }));
  await text(idle.request({ ':path': '/' }));
  await closed(idle);
  expect([busy.closed, hanging.closed]).toEqual([false, false]);
});

test('oversized headers reach no server', async () => {
  const { tls, http2, neighbour, seen } = await setUp({ headerBytes: 8192 });
  const client = new Peer(tls());
  client.socket.write(`GET / HTTP/1.1\r\nhost: x\r\nbig: ${'x'.repeat(9000)}\r\n\r\n`);
  await eventually(() => expect(client.received).toMatch(/^HTTP\/1.1 431/));
  const session = http2();
  await once(session, 'localSettings');
  await closed(session.request({ ':path': '/', big: 'x'.repeat(9000) }).resume());
  expect(await neighbour()).toBe(200);
  expect(seen.requests.map(({ url }) => url)).toEqual(['/neighbour']);
});

test('a flood of streams and resets loses its connection, and leaves nothing open', async () => {
  const { http2, neighbour, seen } = await setUp();
  const session = http2();
  await once(session, 'remoteSettings');
  for (let round = 0; round < 200 && !session.closed && !session.destroyed; round++) {
    const streams = Array.from({ length: 100 }, () =>
      session.request({ ':path': '/hang' }).on('error', () => {}),
    );
    await sleep(0);
    for (const stream of streams) stream.close(constants.NGHTTP2_CANCEL);
    expect(await neighbour()).toBe(200);
  }
  expect(session.closed || session.destroyed).toBe(true);
  await eventually(() => expect(seen.open).toBe(0));
});

test('anonymous clients cannot take the room of others', async () => {
  const { http2, neighbour, seen } = await setUp({ anonymousRequests: 3 });
  const session = http2();
  for (let count = 0; count < 3; count++) session.request({ ':path': '/hang' }).on('error', () => {});
  await eventually(() => expect(seen.open).toBe(3));
  expect([await neighbour(), await neighbour({ authorization: 'Bearer x' })]).toEqual([429, 200]);
  session.destroy();
  await eventually(async () => expect(await neighbour()).toBe(200));
});

test('pipelined requests leave nothing open when their connection goes', async () => {
  const { tls, seen } = await setUp();
  const socket = tls();
  socket.write('GET /hang HTTP/1.1\r\nhost: x\r\n\r\n'.repeat(2));
  socket.write('POST /endless HTTP/1.1\r\nhost: x\r\ncontent-length: 1\r\n\r\nx');
  await eventually(() => expect(seen.open).toBe(3));
  socket.destroy();
  await eventually(() => expect(seen.open).toBe(0));
});

test.each([
  ['HTTP/1.1', ({ tls }) => tls().write('GET /endless HTTP/1.1\r\nhost: x\r\n\r\n')],
  [
    'HTTP/2',
    ({ http2 }) =>
      http2()
        .request({ ':path': '/endless' })
        .on('error', () => {}),
  ],
])('a client that never reads over %s holds the server back, and is dropped', async (_, ask) => {
  const front = await setUp({ stallMs: 1000 });
  ask(front);
  await eventually(() => expect(front.seen.sentMegabytes).toBeGreaterThan(0));
  expect(await front.neighbour()).toBe(200);
  await eventually(() => expect(front.seen.open).toBe(0));
  // No more than the kernel's buffers take.
  expect(front.seen.sentMegabytes).toBeLessThan(100);
});

test("a GET's body, and bytes behind a refused upgrade, never become a request", async () => {
  const { tls, http2, neighbour, seen } = await setUp();
  const hidden = 'GET /hidden HTTP/1.1\r\nhost: x\r\n\r\n';
  await text(http2().request({ ':path': '/get' }, { endStream: false }).end(hidden));
  const client = new Peer(tls());
  client.socket.write(
    `GET /upgrade HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: y\r\n\r\n${hidden}`,
  );
  await eventually(() =>
    expect(client).toMatchObject({ ended: true, received: expect.stringContaining('200 OK') }),
  );
  await neighbour();
  expect(seen.requests).toEqual([
    { url: '/get', body: hidden },
    { url: '/upgrade', body: '' },
    { url: '/neighbour', body: '' },
  ]);
});

test('half a body is not passed off as a whole one, in either direction', async () => {
  const { http2, seen } = await setUp();
  const session = http2();
  const upload = session.request({ ':method': 'PUT', ':path': '/put' }).on('error', () => {});
  upload.write('half');
  await eventually(() => expect(seen.open).toBe(1));
  upload.destroy();
  await eventually(() => expect(seen.requests).toEqual([{ url: '/put', body: 'broken off' }]));
  await expect(text(session.request({ ':path': '/half' }))).rejects.toThrow('NGHTTP2_INTERNAL_ERROR');
});

test('an upgrade that is pipelined behind a request ends only its connection', async () => {
  const { tls, neighbour } = await setUp();
  const client = new Peer(tls());
  client.socket.write(
    'GET /hang HTTP/1.1\r\nhost: x\r\n\r\nGET / HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: y\r\n\r\n',
  );
  await eventually(() => expect(client.ended).toBe(true));
  expect(await neighbour()).toBe(200);
});

test('no header is lost among many, and a repeated one gets through HTTP/2', async () => {
  const { tls, http2 } = await setUp();
  const client = new Peer(tls());
  client.socket.write(`GET /echo HTTP/1.1\r\nhost: x\r\n${'a: b\r\n'.repeat(3000)}last: here\r\n\r\n`);
  await eventually(() => expect(client.received).toContain('nosniff, here'));
  const [headers] = await once(http2().request({ ':path': '/echo', last: 'too' }).resume(), 'response');
  expect(headers['x-content-type-options']).toBe('nosniff, too');
});
