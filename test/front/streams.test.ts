// How a stream such as `exec` ends, through either front. The server is a stand-in, so that a test can choose the moment.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { eventually, listen } from '../support/basics.ts';
import { makeKeys, openFront } from '../support/terminator.ts';
import { address, Peer, route } from './relay/support.ts';

const switching = 'connection: upgrade\r\nupgrade: y\r\n\r\n';

async function openStream(isTerminating, limits) {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const listener = createServer({ cert: pem, key: pem, allowHalfOpen: true, noDelay: true });
  const port = await listen(listener);
  const front = await openFront(keys, port, limits);
  if (!isTerminating) await front.relay.send('set', { route, backend: `${address}:${port}` });

  const ca = readFileSync(keys.serverCa);
  const client = connect({ host: address, port: front.port, ca, allowHalfOpen: true }).setNoDelay();
  client.write(`GET /api/v1/namespaces/a/pods/b/exec HTTP/1.1\r\nhost: x\r\n${switching}`);
  const [, server] = await once(listener, 'upgrade');
  server.write(`HTTP/1.1 101 Switching Protocols\r\n${switching}`);
  await once(client, 'data');
  for (const socket of [client, server]) onTestFinished(() => socket.on('error', () => {}).destroy());
  const counts = async () => Object.values((await front.relay.find(route)).connections).filter(Boolean);
  await eventually(async () => expect(await counts()).toEqual([1]));
  return { client, server, isGone: () => eventually(async () => expect(await counts()).toEqual([])) };
}

describe.each([
  ['terminating', true],
  ['pass-through', false],
])('the %s front', (_, isTerminating) => {
  test('lets go of a client that says goodbye after the server has closed', async () => {
    const { client, server, isGone } = await openStream(isTerminating);
    server.destroySoon();
    await new Peer(client).hearsEnd();
    for (const words of ['good', 'bye']) await sleep(20).then(() => client.write(words));
    client.end();
    await isGone();
  });

  test('passes on the last words of a server that closes while the client is sending', async () => {
    const { client, server } = await openStream(isTerminating);
    const listener = new Peer(client);
    await sleep(20);
    client.write('more input');
    server.write('exit 2');
    server._parent.resetAndDestroy();
    await listener.hearsEnd();
    expect(listener.received).toBe('exit 2');
  });

  test('carries all of an upload, and the answer, for a client that has half closed', async () => {
    const { client, server, isGone } = await openStream(isTerminating);
    const listener = new Peer(client);
    client.end(Buffer.alloc(3_000_000));
    let length = 0;
    for await (const chunk of server.iterator({ destroyOnReturn: false })) {
      length += chunk.length;
      server.write('.');
      await sleep(1);
    }
    server.end(String(length));
    await listener.hearsEnd();
    expect(listener.received).toMatch(/^\.+3000000$/);
    await isGone();
  });

  test('tells the server of a client that has died while both directions were full', async () => {
    const { client, server, isGone } = await openStream(isTerminating);
    server.on('error', () => {}).pipe(server);
    client.pause();
    // It is full when a write is not taken for a while.
    const isTaken = () => new Promise((resolve) => client.write(Buffer.alloc(1 << 20), () => resolve(true)));
    while (await Promise.race([isTaken(), sleep(500)]));
    client.destroy();
    await eventually(() => expect(server.destroyed).toBe(true));
    await isGone();
  });
});

test('a terminating front drops a client that stays after the server has gone', async () => {
  const { server, isGone } = await openStream(true, { stallMs: 200 });
  server.destroySoon();
  await isGone();
});
