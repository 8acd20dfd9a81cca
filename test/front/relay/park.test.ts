import { expect, test } from 'vitest';
import { sleep, within } from '../../../shared/system/time.ts';
import { refusal } from '../../support/basics.ts';
import { clientHello, openRelay, openRoute, route, switchRoute } from './support.ts';

const store = 'prod/a';
/** Long enough that no test reaches it. */
const longBoundMs = 30_000;
/** How long something that must not happen is given to happen. */
const quietMs = 100;

/** A front that has just left blue, which has one HTTP/1.1 client, one HTTP/2 client, and its store. */
async function leavingBlue() {
  const relay = await openRelay();
  const storeRoute = await openRoute(relay, store);
  const [toStore, toLeases] = [await storeRoute.connect(), await storeRoute.connect()];
  const blue = await openRoute(relay);
  const [http1, http2] = [await blue.connect(), await blue.connect()];
  for (const [{ client, server }, protocol] of [
    [http1, 'http/1.1'],
    [http2, 'h2'],
  ]) {
    await client.tell(server, (await clientHello({ ALPNProtocols: [protocol] })).toString('latin1'));
    await server.tell(client, 'hello');
    client.received = server.received = '';
  }
  const green = await switchRoute(relay, blue.port);
  const leaving = { route, backend: blue.backend, store, boundMs: longBoundMs };
  return {
    ...{ relay, toStore, toLeases, http1, http2, green, leaving },
    /** Parks with a request in blue's handler. */
    async park() {
      await http1.client.tell(http1.server, 'request');
      await relay.send('park', leaving);
    },
  };
}

async function expectHeld(from, to) {
  const before = to.received;
  from.socket.write('held');
  await sleep(quietMs);
  expect(to.received).toBe(before);
}

test("a park holds the store's replies until it is released, and lets queries through", async () => {
  const { relay, toStore, park } = await leavingBlue();
  await park();
  await toStore.client.tell(toStore.server, 'query');
  await expectHeld(toStore.server, toStore.client);
  expect((await relay.send('release', { route })).heldMs).toBeGreaterThanOrEqual(quietMs - 1);
  await toStore.client.hears('held');
  await toStore.server.tell(toStore.client, 'and more');
});

test('a park waits for a request on each busy HTTP/1.1 connection, and for none on HTTP/2', async () => {
  const { relay, http1, leaving } = await leavingBlue();
  const parking = relay.send('park', leaving);
  expect(await within(parking, quietMs)).toBeUndefined();
  http1.client.socket.write('request');
  expect(await within(parking, longBoundMs / 2)).toEqual({});
});

test('a park does not wait for a connection whose requests do not need the store', async () => {
  const { relay, http1, leaving } = await leavingBlue();
  // Called directly, so that it has begun before the first request.
  const parking = relay.handlers.park(leaving);
  for (let turn = 0; turn < 6; turn++) {
    await http1.client.tell(http1.server, 'version?');
    await http1.server.tell(http1.client, 'version');
  }
  await parking;
  await sleep(quietMs);
  expect(await relay.send('seal', { route })).toEqual({ sealed: true });
  expect((await relay.send('release', { route })).unparked).toBe(1);
});

test('a seal holds HTTP/2 requests and HTTP/1.1 responses, and nothing of the new backend', async () => {
  const { relay, http1, http2, green, park } = await leavingBlue();
  const fresh = await green.connect();
  await park();
  expect(await relay.send('seal', { route })).toEqual({ sealed: true });
  await Promise.all([expectHeld(http2.client, http2.server), expectHeld(http1.server, http1.client)]);
  await http2.server.tell(http2.client, 'goaway');
  await fresh.client.tell(fresh.server, 'request');
  await fresh.server.tell(fresh.client, 'response');

  expect((await relay.send('release', { route })).unparked).toBe(0);
  await Promise.all([http2.server.hears('held'), http1.client.hears('held')]);
});

test('a seal is declined when a parked request has been answered meanwhile', async () => {
  const { relay, http1, park } = await leavingBlue();
  await park();
  await http1.server.tell(http1.client, 'response');
  expect(await relay.send('seal', { route })).toEqual({ sealed: false });
  await park();
  expect(await relay.send('seal', { route })).toEqual({ sealed: true });
});

test('a close behind a held response waits for it, and both go out at the release', async () => {
  const { relay, http1, park } = await leavingBlue();
  await park();
  await relay.send('seal', { route });
  http1.server.socket.end('response');
  await sleep(quietMs);
  expect(http1.client).toMatchObject({ received: '', ended: false });
  await relay.send('release', { route });
  await http1.client.hearsEnd();
  expect(http1.client.received).toBe('response');
});

test('a close with no response before it goes out at once, also under a seal', async () => {
  const { relay, http1, park } = await leavingBlue();
  await park();
  await relay.send('seal', { route });
  http1.server.socket.end();
  await http1.client.hearsEnd();
});

test('the current backend cannot be parked', async () => {
  const { relay, green, leaving, toStore } = await leavingBlue();
  expect((await refusal(relay.send('park', { ...leaving, backend: green.backend }))).code).toBe('NotAllowed');
  await toStore.server.tell(toStore.client, 'reply');
});

test('a park that nobody releases ends by itself', async () => {
  const { relay, toStore, leaving } = await leavingBlue();
  const startedAt = performance.now();
  await relay.send('park', { ...leaving, boundMs: 0 });
  await toStore.server.tell(toStore.client, 'reply');
  expect(performance.now() - startedAt).toBeGreaterThan(1000);
});

test("after a park has ended by itself, the next handover's holds again", async () => {
  const { relay, toStore, leaving, park } = await leavingBlue();
  await relay.send('park', { ...leaving, boundMs: 0 });
  await toStore.server.tell(toStore.client, 'reply');
  await relay.send('settle', { ...leaving, boundMs: 0 });
  await park();
  await expectHeld(toStore.server, toStore.client);
});

test.each(['before', 'after'])(
  'the store may answer what a signalled server asks %s the command, and parked requests stay parked',
  async (when) => {
    const { relay, toStore, toLeases, park } = await leavingBlue();
    await park();
    await toStore.client.tell(toStore.server, "a client's query");
    await relay.send('seal', { route });
    if (when === 'after') await relay.send('answer', { route });
    await toLeases.client.tell(toLeases.server, 'delete my lease');
    if (when === 'before') await relay.send('answer', { route });
    await toLeases.server.tell(toLeases.client, 'deleted');
    await expectHeld(toStore.server, toStore.client);
  },
);
