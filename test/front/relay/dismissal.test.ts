import { expect, test } from 'vitest';
import { sleep } from '../../../shared/system/time.ts';
import { clientHello, openRelay, openRoute, route, switchRoute } from './support.ts';

/** A front that has left a backend with one client, which has had `exchanges` answers since its hello. */
async function leaving(protocol, exchanges) {
  const relay = await openRelay();
  const blue = await openRoute(relay);
  const { client, server } = await blue.connect();
  await client.tell(server, (await clientHello({ ALPNProtocols: [protocol] })).toString('latin1'));
  await server.tell(client, 'hello');
  for (let count = 0; count < exchanges; count++) {
    await client.tell(server, `request ${count}`);
    await server.tell(client, `answer ${count}`);
  }
  await switchRoute(relay, blue.port);
  const dismiss = async (holdHttp2) =>
    (await relay.send('dismiss', { route, backend: blue.backend, holdHttp2 })).unanswered;
  return { client, server, dismiss, release: () => relay.send('release', { route }) };
}

const request = 'a request of a believable length, and more';

test('a request in flight is finished, and the next one on its connection never reaches the server', async () => {
  const { client, server, dismiss, release } = await leaving('http/1.1', 2);
  await client.tell(server, 'first half');
  expect(await dismiss(false)).toBe(1);
  await client.tell(server, 'second half');
  await server.tell(client, 'done');
  expect(await dismiss(false)).toBe(0);
  client.socket.write(request);
  await server.hearsEnd();
  expect(server.received).not.toContain(request);
  expect((await release()).unparked).toBe(1);
});

test("a first request goes on, though the server's session ticket looked like its answer", async () => {
  const { client, server, dismiss } = await leaving('http/1.1', 1);
  await dismiss(false);
  await client.tell(server, request);
  expect(await dismiss(false)).toBe(1);
});

test('HTTP/2 requests are held only at the end, and until the release', async () => {
  const { client, server, dismiss, release } = await leaving('h2', 3);
  await dismiss(false);
  await client.tell(server, 'served');
  await dismiss(true);
  server.received = '';
  client.socket.write('held');
  await sleep(100);
  expect(server.received).not.toContain('held');
  await release();
  await server.hears('held');
});
