import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { findFreePort } from '../../../shared/system/ports.ts';
import { within } from '../../../shared/system/time.ts';
import { eventually } from '../../support/basics.ts';
import { address, dial, openRelay, openRoute, route } from './support.ts';

async function connected() {
  const relay = await openRelay();
  return { relay, ...(await (await openRoute(relay)).connect()) };
}

const noneOpen = (relay) => eventually(async () => expect((await relay.find(route)).connections).toEqual({}));

const directions = [
  ['client', 'server'],
  ['server', 'client'],
];

test.each(directions)('a %s that has finished sending still hears from the %s', async (first, second) => {
  const { relay, [first]: early, [second]: late } = await connected();
  early.socket.end('all I have');
  await late.hearsEnd();
  expect(late.received).toBe('all I have');
  await late.tell(early, 'the answer');
  expect(early.ended).toBe(false);
  late.socket.end();
  await early.hearsEnd();
  await noneOpen(relay);
});

test.each(directions)('a reset by the %s closes the %s, and leaves no connection', async (first, second) => {
  const { relay, [first]: dying, [second]: other } = await connected();
  await dying.tell(other, 'last words');
  dying.socket.resetAndDestroy();
  await other.hearsEnd();
  await noneOpen(relay);
});

test.each(directions)('a %s that does not read stops the %s, and loses nothing', async (slow, fast) => {
  const ends = await connected();
  const [reader, sender] = [ends[slow].socket, ends[fast].socket];
  const [sent, received] = [createHash('sha1'), createHash('sha1')];
  reader.removeAllListeners('data').on('data', (chunk) => received.update(chunk));
  reader.pause();

  // Far more than the kernel buffers on the way can hold.
  const mostMegabytes = 256;
  const megabyte = randomBytes(1 << 20);
  let count = 0;
  for (let flowing = true; flowing && count < mostMegabytes; count++) {
    sent.update(megabyte);
    flowing = await within(new Promise((resolve) => sender.write(megabyte, () => resolve(true))), 300);
  }
  expect(count).toBeLessThan(mostMegabytes);

  sender.end();
  await once(reader.resume(), 'end');
  expect(received.digest('hex')).toBe(sent.digest('hex'));
});

test('clients of a backend whose port is closed are closed, and no connection is left', async () => {
  const relay = await openRelay();
  const { port } = await openRoute(relay);
  // Outside the ephemeral range, so that no other test's server is given it meanwhile.
  await relay.send('set', { route, backend: `${address}:${await findFreePort()}` });
  const clients = Array.from({ length: 20 }, () => dial(port));
  for (const client of clients.slice(10)) client.socket.write('request');
  await Promise.all(clients.map((client) => client.hearsEnd()));
  await noneOpen(relay);
});

test('slow readers on many connections each get their own bytes, though all share a buffer', async () => {
  const front = await openRoute(await openRelay());
  const pairs = [];
  for (let count = 0; count < 6; count++) pairs.push(await front.connect());
  const digests = pairs.map(async ({ client, server }) => {
    const [sent, received] = [randomBytes(12 << 20), createHash('sha1')];
    client.socket.removeAllListeners('data').on('data', (chunk) => {
      received.update(chunk);
      client.socket.pause();
      setTimeout(() => client.socket.resume(), 1);
    });
    server.socket.end(sent);
    await once(client.socket, 'end');
    return [received.digest('hex'), createHash('sha1').update(sent).digest('hex')];
  });
  for (const [received, sent] of await Promise.all(digests)) expect(received).toBe(sent);
});
