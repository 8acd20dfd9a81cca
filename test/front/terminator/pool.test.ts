import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { answerTo } from '../../../services/front-agent/terminator/backend.ts';
import { Pool } from '../../../services/front-agent/terminator/pool.ts';
import { listen } from '../../support/basics.ts';

async function openPool() {
  const server = createServer({ keepAliveTimeout: 0 }, (_, response) => response.end('fine'));
  const port = await listen(server);
  const sockets = [];
  const agent = new Pool(() => sockets[sockets.push(connect(port, '127.0.0.1')) - 1]);
  onTestFinished(() => agent.close());
  async function ask() {
    expect(await text(await answerTo(request({ agent, path: '/' }).end()))).toBe('fine');
    await nextTurn();
  }
  return { server, agent, sockets, ask, open: () => sockets.filter(({ destroyed }) => !destroyed).length };
}

test('a connection serves one request after another, and none once the server has closed it', async () => {
  const { server, sockets, ask } = await openPool();
  await ask();
  await ask();
  expect(sockets).toHaveLength(1);
  server.closeAllConnections();
  await once(sockets[0], 'end');
  await ask();
  expect(sockets).toHaveLength(2);
});

test('connections that nobody has needed for a whole period are closed', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { ask, open } = await openPool();
  await Promise.all([ask(), ask(), ask()]);
  vi.advanceTimersToNextTimer();
  expect(open()).toBe(3);
  await ask();
  vi.advanceTimersToNextTimer();
  expect(open()).toBe(1);
  vi.advanceTimersToNextTimer();
  expect(open()).toBe(0);
});

test('a pool that is closed lets a request finish, and keeps no connection', async () => {
  const { agent, ask, open } = await openPool();
  await Promise.all([ask(), ask()]);
  const last = ask();
  agent.close();
  await last;
  expect(open()).toBe(0);
});
