import { copyFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findFreePort } from '../../../shared/system/ports.ts';
import { eventually, listen, refusal, tempDir, writeFile } from '../../support/basics.ts';
import { address, dial, openRelay, openRoute, route, switchRoute } from './support.ts';

/** A state directory as a crash would leave it, with the relay's port free again. */
async function afterCrash(relay) {
  const dir = tempDir();
  copyFileSync(relay.statePath, join(dir, 'routes.json'));
  await relay.send('close', { route });
  return dir;
}

test('a front reports the port that it bound, and opening it again disturbs nothing', async () => {
  const relay = await openRelay();
  const { port, connect } = await openRoute(relay);
  const { client, server } = await connect();
  for (const wanted of [0, port])
    expect(await relay.send('open', { route, address, port: wanted })).toEqual({ port });
  await client.tell(server, 'still here');
});

test('a front without a backend closes its clients', async () => {
  const relay = await openRelay();
  const { port } = await relay.send('open', { route, address, port: 0 });
  await dial(port).hearsEnd();
});

test('new connections go to the new backend, old ones stay, and status counts each', async () => {
  const relay = await openRelay();
  const blue = await openRoute(relay);
  const [first, second] = [await blue.connect(), await blue.connect()];
  const green = await switchRoute(relay, blue.port);
  const third = await green.connect();
  for (const { client, server } of [first, second, third]) {
    await client.tell(server, 'request');
    await server.tell(client, 'response');
  }
  expect(await relay.send('status', { route })).toEqual({
    ...{ route, address, port: blue.port, backend: green.backend },
    sockets: [{ address, port: blue.port }],
    connections: { [blue.backend]: 2, [green.backend]: 1 },
    refused: 0,
  });
});

test('a backend that cannot be persisted is not switched to', async () => {
  const relay = await openRelay();
  const blue = await openRoute(relay);
  rmSync(relay.statePath);
  mkdirSync(relay.statePath);
  await expect(switchRoute(relay, blue.port)).rejects.toThrow('EISDIR');
  rmSync(relay.statePath, { recursive: true });
  expect((await relay.find(route)).backend).toBe(blue.backend);
});

test('a new relay restores the port and the last backend by itself', async () => {
  const relay = await openRelay();
  const { port } = await openRoute(relay, route, await findFreePort());
  const green = await switchRoute(relay, port);
  await openRelay(await afterCrash(relay));
  const { client, server } = await green.connect();
  await client.tell(server, 'request');
});

test('a restored front whose port is taken says so, and takes the same port once it is free', async () => {
  const relay = await openRelay();
  const { port, connect } = await openRoute(relay, route, await findFreePort());
  const dir = await afterCrash(relay);
  const stranger = createServer();
  await listen(stranger, port);
  const restored = await openRelay(dir);
  expect((await restored.find(route)).failure).toContain('EADDRINUSE');

  stranger.close();
  await eventually(async () => expect(await restored.find(route)).not.toHaveProperty('failure'));
  const { client, server } = await connect();
  await client.tell(server, 'request');
});

test('a port that is in use is refused by number', async () => {
  const port = await listen(createServer());
  const error = await refusal((await openRelay()).send('open', { route, address, port }));
  expect(error).toMatchObject({ code: 'PortTaken', message: expect.stringContaining(`${address}:${port}`) });
});

test('a damaged state file stops the relay from starting, and is left as it is', async () => {
  const dir = tempDir();
  const path = writeFile(join(dir, 'routes.json'), '{"routes":[');
  await expect(openRelay(dir)).rejects.toMatchObject({ code: 'DamagedState' });
  expect(readFileSync(path, 'utf8')).toBe('{"routes":[');
});

test("drain closes a former backend's connections, and refuses the current one", async () => {
  const relay = await openRelay();
  const blue = await openRoute(relay);
  const old = await blue.connect();
  const green = await switchRoute(relay, blue.port);
  const current = await green.connect();

  expect((await refusal(relay.send('drain', { route, backend: green.backend }))).code).toBe('NotAllowed');
  expect(await relay.send('drain', { route, backend: blue.backend })).toEqual({ closed: 1 });
  await Promise.all([old.client.hearsEnd(), old.server.hearsEnd()]);
  expect((await relay.find(route)).connections).toEqual({ [green.backend]: 1 });
  await current.client.tell(current.server, 'request');
});

test('closing a front ends its connections, forgets it, and leaves other fronts alone', async () => {
  const relay = await openRelay();
  const closing = await (await openRoute(relay)).connect();
  const staying = await (await openRoute(relay, 'other')).connect();
  await relay.send('close', { route });
  await closing.client.hearsEnd();
  await staying.client.tell(staying.server, 'request');
  expect(readFileSync(relay.statePath, 'utf8')).not.toContain(route);
  expect(await refusal(relay.send('status', { route }))).toMatchObject({
    code: 'FrontUnavailable',
    message: 'the front of prod is missing',
  });
});

test('the connections to a port that a route has given up go on for a while, and are then closed', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const { handlers } = await openRelay();
  const relay = { send: (verb, input) => handlers[verb](input) };
  const { port, connectVia } = await openRoute(relay);
  const next = await findFreePort();
  const leaving = await connectVia(port);
  await relay.send('open', { route, address, port: next });
  const staying = await connectVia(next);
  await leaving.client.tell(leaving.server, 'the rest of a request');

  vi.advanceTimersByTime(30_000);
  await leaving.client.hearsEnd();
  await staying.client.tell(staying.server, 'request');
});
