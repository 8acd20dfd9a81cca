// The server here is a stand-in, which answers a request with its body.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2, constants } from 'node:http2';
import { createServer } from 'node:https';
import { buffer, text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { bodyWindowBytes } from '../../../services/front-agent/terminator/limits.ts';
import { sleep } from '../../../shared/system/time.ts';
import { listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

const page = 'p'.repeat(1_000_000);
const event = `${JSON.stringify({ type: 'ADDED', object: { metadata: { resourceVersion: '2' }, page } })}\n`;
const post = (path, length, connection = 'keep-alive') =>
  `POST ${path} HTTP/1.1\r\nhost: x\r\nconnection: ${connection}\r\ncontent-length: ${length}\r\n\r\n`;
const upgrade = (path) => `GET ${path} HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: y\r\n\r\n`;

function own(connection) {
  onTestFinished(() => connection.destroy());
  return connection;
}

const sessionTo = (endpoint) =>
  own(connectHttp2(`https://${endpoint.host}:${endpoint.port}`, { ...endpoint, maxSessionMemory: 1000 }));

async function setUp() {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const server = createServer({ cert: pem, key: pem }, async (request, response) => {
    if (request.url === '/forbidden') return response.writeHead(403, { 'content-length': 2 }).end('no');
    if (request.url.includes('watch'))
      return response.writeHead(200, { 'content-type': 'application/json' }).write(event);
    response.end(await buffer(request));
  }).on('upgrade', ({ url }, socket) =>
    socket.end(
      url === '/declined'
        ? `HTTP/1.1 200 OK\r\ncontent-length: ${page.length}\r\n\r\n${page}`
        : 'HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: y\r\n\r\nswitched',
    ),
  );
  const { host, port } = await openFront(keys, await listen(server));
  return { host, port, ca: readFileSync(keys.serverCa, 'utf8') };
}

test('HTTP/1.1 carries long bodies that come while the client has yet to take an answer', async () => {
  const socket = own(connect(await setUp()));
  const send = (body, connection) => socket.write(post('/', body.length, connection) + body);
  // The first is more than the kernel will hold for the client.
  const sent = ['a'.repeat(20_000_000), 'b'.repeat(200_000), 'c'.repeat(200_000)];
  send(sent[0], 'keep-alive');
  await once(socket, 'readable');
  send(sent[1], 'keep-alive');
  send(sent[2], 'close');

  const answers = (await text(socket)).split(/HTTP\/1\.1 200 .*?\r\n\r\n/s).slice(1);
  expect(answers.map((answer, at) => answer === sent[at])).toEqual([true, true, true]);
});

test('an upgrade can follow a long answer at once', async () => {
  // Only a client on another thread is quick enough. It sends the upgrade at the last byte of the answer.
  const client = `
    const { parentPort, workerData: { endpoint, first, second } } = require('node:worker_threads');
    parentPort.on('message', () => {
      let received = '';
      const socket = require('node:tls').connect(endpoint).setNoDelay();
      socket.on('data', (data) => (received += data).endsWith('!') && socket.write(second));
      socket.on('error', () => {}).on('close', () => parentPort.postMessage(received.slice(-8)));
      socket.write(first);
    });`;
  const first = `${post('/', 40_001)}${'a'.repeat(40_000)}!`;
  const worker = new Worker(client, {
    eval: true,
    workerData: { endpoint: await setUp(), first, second: upgrade('/') },
  });
  onTestFinished(() => worker.terminate());
  for (let round = 0; round < 60; round++) {
    worker.postMessage('connect');
    expect(await once(worker, 'message')).toEqual(['switched']);
  }
});

test('a long answer that declines an upgrade comes whole', async () => {
  const socket = own(connect(await setUp()));
  socket.write(upgrade('/declined'));
  expect((await text(socket)).split('\r\n\r\n')[1].length).toBe(page.length);
});

test('a client that is refused early can send the rest of its body before the connection closes', async () => {
  const socket = own(connect({ ...(await setUp()), allowHalfOpen: true }));
  const answer = text(socket);
  socket.write(`${post('/forbidden', 200_001, 'close')}a`);
  await once(socket, 'readable');
  for (let piece = 0; piece < 10; piece++) {
    await sleep(5);
    await promisify(socket.write).call(socket, 'a'.repeat(20_000));
  }
  expect(await answer).toMatch(/^HTTP\/1.1 403 .*no$/s);
});

test('a client of HTTP/2 that waits for leave to send its body gets it', async () => {
  const stream = sessionTo(await setUp()).request({ ':method': 'POST', expect: '100-continue' });
  await once(stream, 'continue');
  expect(await text(stream.end('body'))).toBe('body');
});

test('a connection of HTTP/2 serves on, however much it has cancelled', async () => {
  const session = sessionTo(await setUp());
  for (let round = 0; round < 80; round++) {
    const watch = session.request({ ':path': '/api/v1/pods?watch=1&resourceVersion=1' });
    await once(watch, 'readable');
    watch.close(constants.NGHTTP2_CANCEL);
    watch.destroy();
  }
  expect(await text(session.request({ ':method': 'POST' }).end('body'))).toBe('body');
});

test('the uploads of one connection do not have to share the window of one', async () => {
  const session = sessionTo(await setUp());
  await text(session.request({ ':path': '/' }));
  expect(session.state.remoteWindowSize).toBeGreaterThanOrEqual(250 * bodyWindowBytes);
});

test('HTTP/2 carries as many long bodies at once as it allows, while others wait for their turn', async () => {
  const session = sessionTo(await setUp());
  const bodies = Array.from({ length: 260 }, (_, at) => Buffer.alloc(300 * at + 1, `${at},`));
  await Promise.all(
    bodies.map(async (body) =>
      expect(body.equals(await buffer(session.request({ ':method': 'POST' }).end(body)))).toBe(true),
    ),
  );
});
