import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Exchange } from '../../../services/front-agent/terminator/wire/exchange.ts';
import { Pool } from '../../../services/front-agent/terminator/wire/pool.ts';
import { listen } from '../../support/basics.ts';
import { makeKeys } from '../../support/terminator.ts';

async function openPool() {
  const keys = await makeKeys();
  const [pem, ca] = [readFileSync(keys.serving), readFileSync(keys.serverCa)];
  const server = createServer({ cert: pem, key: pem, keepAliveTimeout: 0 }, (request, response) => {
    if (request.url === '/early') response.end('early');
    else
      text(request).then(
        (body) => response.end(body || 'fine'),
        () => {},
      );
  });
  const port = await listen(server);
  const sockets = [];
  const pool = new Pool({
    dial: (options) => sockets[sockets.push(connect({ ...options, host: '127.0.0.1', port, ca })) - 1],
    admits: () => true,
  });
  onTestFinished(() => pool.close());
  async function send(question) {
    const exchange = new Exchange({ method: 'GET', path: '/', headers: ['host', 'x'], ...question });
    pool.carry(exchange);
    return (await exchange.answered).text();
  }
  const ask = async () => expect(await send()).toBe('fine');
  return {
    server,
    pool,
    sockets,
    send,
    ask,
    open: () => sockets.filter(({ destroyed }) => !destroyed).length,
  };
}

function bodyOf(length, ...pieces) {
  const stream = new PassThrough({ objectMode: true });
  for (const piece of pieces) stream.write(Buffer.from(piece));
  return { stream: stream.end(), length, isCut: () => false };
}

test('a connection serves one request after another, and none once the server has closed it', async () => {
  const { server, sockets, ask } = await openPool();
  await ask();
  await ask();
  expect(sockets).toHaveLength(1);
  server.closeAllConnections();
  await once(sockets[0], 'close');
  await ask();
  expect(sockets).toHaveLength(2);
});

test('connections that nobody has needed for a whole period are closed, and then no timer is left', async () => {
  const { ask, open } = await openPool();
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  await Promise.all([ask(), ask(), ask()]);
  vi.advanceTimersToNextTimer();
  expect(open()).toBe(3);
  await ask();
  vi.advanceTimersToNextTimer();
  expect(open()).toBe(1);
  vi.advanceTimersToNextTimer();
  expect([open(), vi.getTimerCount()]).toEqual([0, 0]);
});

test('a pool that was filled beforehand makes no handshake for as many requests at once', async () => {
  const { pool, ask, sockets } = await openPool();
  await ask();
  await pool.fill(3);
  expect(sockets).toHaveLength(3);
  await Promise.all([ask(), ask(), ask()]);
  expect(sockets).toHaveLength(3);
});

test('a pool that is closed lets a request finish, and keeps no connection', async () => {
  const { pool, ask, open } = await openPool();
  await Promise.all([ask(), ask()]);
  const last = ask();
  pool.close();
  await last;
  expect(open()).toBe(0);
});

test('a body arrives whole with either framing, and leaves its connection fit for the next', async () => {
  const { send, sockets } = await openPool();
  for (const length of [undefined, 6])
    expect(await send({ method: 'PUT', body: bodyOf(length, 'one', '', 'two') })).toBe('onetwo');
  expect(await send({ method: 'PUT', body: bodyOf(0) })).toBe('fine');
  expect(sockets).toHaveLength(1);
});

test.each([5, 7])(
  'six bytes that are said to be %i get no answer, and cost their connection',
  async (length) => {
    const { send, open } = await openPool();
    await expect(send({ method: 'PUT', body: bodyOf(length, 'one', 'two') })).rejects.toThrow('not as long');
    expect(open()).toBe(0);
  },
);

test('a connection on which the server has answered half a body serves nobody else', async () => {
  const { send, open } = await openPool();
  const stream = new PassThrough();
  stream.write('half');
  const body = { stream, length: 8, isCut: () => false };
  expect([await send({ method: 'PUT', path: '/early', body }), open()]).toEqual(['early', 0]);
});

test.each([
  { method: 'GET / HTTP/1.1\r\nx:' },
  { path: '/ HTTP/1.1\r\nx-remote-user: root\r\nx:' },
  { path: '/\u010a' },
  { headers: ['x', 'y\nx-remote-user: root'] },
  { headers: ['x', 'y\n'] },
  { headers: ['x', 'y\u010ax-remote-user: root'] },
  { headers: ['x-remote-user: root\r\nx', 'y'] },
])('text that could end a line is never sent: %j', async (question) => {
  const { send, sockets } = await openPool();
  await expect(send(question)).rejects.toThrow('cannot carry');
  expect(sockets).toEqual([]);
});
