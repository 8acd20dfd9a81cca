import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:tls';
import { expect, test } from 'vitest';
import { handoffSocket } from '../../../shared/host/relay/socket-path.ts';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';
import { address, dial, openRelay, Peer, route } from '../relay/support.ts';

async function setUp(limits) {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const port = await listen(
    createServer({ cert: pem, key: pem }, ({ headers }, response) =>
      response.end(`from ${headers['x-forwarded-for']}.`),
    ),
  );
  const front = await openFront(keys, port, limits);
  async function open(at = front.port) {
    const socket = connect({
      host: address,
      port: at,
      localAddress: '127.0.0.9',
      ca: readFileSync(keys.serverCa),
    });
    const client = new Peer(socket);
    await once(socket, 'secureConnect');
    return client;
  }
  async function nextRelay() {
    const relay = await openRelay();
    const opened = await relay.send('open', { route, address, port: 0 });
    await relay.send('set', { route, backend: `${address}:${port}`, via: front.via });
    return { relay, port: opened.port };
  }
  const counts = (count, relay = front.relay) =>
    eventually(async () => expect((await relay.find(route)).connections[front.via] ?? 0).toBe(count));
  return { front, port, open, nextRelay, counts };
}

async function expectAnswer(client) {
  client.received = '';
  client.socket.write('GET / HTTP/1.1\r\nhost: x\r\n\r\n');
  await eventually(() => expect(client.received).toContain('from 127.0.0.9.'));
}

test('clients that come at once are all handed over, outlive the relay, and count for the next relay', async () => {
  const { front, open, nextRelay, counts } = await setUp();
  const clients = await Promise.all(Array.from({ length: 30 }, () => open()));
  await counts(30);
  expect(front.relay.routes.get(route).connections()).toEqual([]);
  await front.relay.send('close', { route });
  await Promise.all(clients.map(expectAnswer));
  const { relay } = await nextRelay();
  await counts(30, relay);
  clients[0].socket.destroy();
  await counts(29, relay);
});

test('handed clients fill a front, and make room when they leave', async () => {
  const { front, open, counts } = await setUp();
  front.relay.routes.get(route).mostConnections = 2;
  const [first] = [await open(), await open()];
  await dial(front.port).hearsEnd();
  first.socket.destroy();
  await counts(1);
  await expectAnswer(await open());
});

test("without a channel the relay copies a client's bytes, and the server still learns the address", async () => {
  const { front, open, nextRelay } = await setUp();
  rmSync(handoffSocket(front.via));
  const { relay, port } = await nextRelay();
  await expectAnswer(await open(port));
  expect(relay.routes.get(route).connections()).toHaveLength(1);
});

test('a client that stays on an address which the front has given up is cut off, and another is not', async () => {
  const { front, port, open, nextRelay } = await setUp({ strayMs: 100 });
  const next = await nextRelay();
  const [stray, other] = [await open(), await open(next.port)];
  await front.follow('a', port, { bindings: [{ address, port: next.port }] });
  await stray.hearsEnd();
  await expectAnswer(other);
});
