import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectionLimit } from '../../../services/front-agent/relay/capacity.ts';
import { mostHeldBytes } from '../../../services/front-agent/relay/flow.ts';
import { Park } from '../../../services/front-agent/relay/park.ts';
import { Route } from '../../../services/front-agent/relay/route.ts';
import * as sockets from '../../../services/front-agent/relay/sockets.ts';
import { eventually, listen } from '../../support/basics.ts';
import { address, dial, openRelay, openRoute, route } from './support.ts';

test('a full front closes new clients and counts them, serves those it has, and takes more when one leaves', async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const relay = await openRelay();
  const front = await openRoute(relay);
  relay.routes.get(route).mostConnections = 2;
  const [staying, leaving] = [await front.connect(), await front.connect()];

  await Promise.all([1, 2, 3].map(() => dial(front.port).hearsEnd()));
  expect(await relay.find(route)).toMatchObject({ connections: { [front.backend]: 2 }, refused: 3 });
  expect(log.mock.calls).toEqual([['relay: prod is full at 2 connections: 1 refused so far']]);
  await staying.client.tell(staying.server, 'still here');
  const other = await (await openRoute(relay, 'other')).connect();
  await other.client.tell(other.server, 'another front');

  leaving.client.socket.resetAndDestroy();
  leaving.server.socket.destroy();
  await eventually(async () => expect((await relay.find(route)).connections).toEqual({ [front.backend]: 1 }));
  const next = await front.connect();
  await next.client.tell(next.server, 'welcome');
});

test.each([
  ['524288', 25_000],
  ['unlimited', 25_000],
  ['20000', 9488],
  ['1024', 384],
])('with %s open files allowed, a front takes %i connections', (files, most) => {
  expect(connectionLimit(`Max processes  9  9  processes\nMax open files  ${files}  ${files}  files\n`)).toBe(
    most,
  );
});

async function socketPair() {
  const server = createServer();
  const outer = connect(await listen(server), address).on('error', () => {});
  onTestFinished(() => void outer.destroy());
  return [outer, (await once(server, 'connection'))[0]];
}

test('a client that does not read cannot grow what the relay buffers, however often it is parked', async () => {
  const [[client, toClient], [server, toServer]] = [await socketPair(), await socketPair()];
  const [front, store] = ['front', 'store'].map((name) => new Route({ route: name, address, port: 0 }));
  front.join(toClient, toServer, 'old');
  const writes = vi.spyOn(sockets, 'writeAtOnce');
  onTestFinished(() => writes.mockRestore());
  const writtenAtOnce = () => writes.mock.results.reduce((sum, { value }) => sum + value, 0);
  // Taken from one kernel buffer, and not yet handed to the other. Some writes bypass the socket's own count.
  const buffered = () =>
    toServer.bytesRead - writtenAtOnce() - (toClient.bytesWritten - toClient.writableLength);
  const total = 64 << 20;
  const parked = async (meanwhile) => {
    const park = new Park(front, 'old', store, 0);
    expect(await park.seal()).toBe(true);
    await meanwhile();
    park.release();
    expect(buffered()).toBeLessThanOrEqual(2 * mostHeldBytes);
  };
  const turns = async () => {
    for (let turn = 0; turn < 5; turn++) await nextTurn();
  };

  server.end(Buffer.alloc(total));
  await parked(() => eventually(() => expect(buffered()).toBeGreaterThanOrEqual(mostHeldBytes)));
  await eventually(() => expect(toClient.writableNeedDrain && toServer.isPaused()).toBe(true));
  for (let count = 0; count < 50; count++) await parked(turns);
  expect(toServer.bytesRead).toBeLessThan(total);

  await once(client.resume(), 'end');
  expect(client.bytesRead).toBe(total);
});
