import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Layout } from '../../../shared/host/layout.ts';
import { launch, ownProcesses } from '../../../shared/host/processes.ts';
import { RelayClient } from '../../../shared/host/relay/client.ts';
import { findFreePort } from '../../../shared/system/ports.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { awaitExit } from '../../../shared/system/signals.ts';
import { within } from '../../../shared/system/time.ts';
import { eventually, listen, refusal, tempDir } from '../../support/basics.ts';
import { batonPath } from '../../support/installation.ts';
import { address, openRoute, route, switchRoute } from './support.ts';

const command = [process.execPath, join(dirname(batonPath), 'relay.js')];

/** The built relay, as a process. */
async function startRelay() {
  const layout = new Layout(tempDir());
  const first = launch(layout, 'relay', command, { PATH: process.env.PATH, BATON_STATE_DIR: layout.root });
  onTestFinished(
    async () => void (await Promise.all(ownProcesses(layout).map((each) => awaitExit(each, 0)))),
  );
  const relay = new RelayClient(layout.relaySocket);
  await eventually(() => relay.send('list', {}));
  const succeed = (by = command) => relay.send('succeed', { command: by, boundMs: 20_000 });
  return { layout, relay, first, succeed, running: () => ownProcesses(layout).map(({ name }) => name) };
}

test('through three successions no connection is refused or cut, and no byte is lost or out of order', async () => {
  const { relay, first, succeed, running } = await startRelay();
  const { port } = await relay.send('open', { route, address, port: 0 });
  const echo = createServer({ allowHalfOpen: true }, (socket) => socket.on('error', () => {}).pipe(socket));
  await relay.send('set', { route, backend: `${address}:${await listen(echo)}` });

  let going = true;
  async function converse(rounds) {
    const socket = connect({ host: address, port });
    const [sent, received] = [createHash('md5'), createHash('md5')];
    let owed = 0;
    socket.on('data', (chunk) => {
      received.update(chunk);
      owed -= chunk.length;
      if (owed === 0) socket.emit('even');
    });
    socket.on('end', () => owed > 0 && socket.destroy(new Error('it was cut')));
    for (let round = 0; going && round < rounds; round++) {
      const chunk = randomBytes(1 + ((round * 7919) % 200_000));
      owed += chunk.length;
      socket.write(chunk);
      sent.update(chunk);
      await once(socket, 'even');
    }
    await once(socket.end(), 'close');
    expect(received.digest('hex')).toBe(sent.digest('hex'));
  }
  const comeAndGo = async () => {
    while (going) await converse(2);
  };
  const clients = Promise.all([converse(Infinity), converse(Infinity), converse(Infinity), comeAndGo()]);
  const successions = async () => {
    for (let times = 0; times < 3; times++) {
      await succeed();
      await eventually(() => expect(running()).toEqual(['relay']));
    }
    going = false;
  };
  await Promise.all([clients, successions()]);
  expect(isAlive(first)).toBe(false);
});

test('a successor counts and drains the connections that it was given, and passes on their half-closes', async () => {
  const { relay, succeed } = await startRelay();
  const old = await openRoute(relay);
  const [halved, drained] = [await old.connect(), await old.connect()];
  for (const { client, server } of [halved, drained]) await client.tell(server, 'hello');
  await switchRoute(relay, old.port);
  expect(await succeed()).toEqual({ kept: 0 });
  await eventually(async () => expect((await relay.find(route)).connections).toEqual({ [old.backend]: 2 }));

  halved.client.socket.end();
  await halved.server.hearsEnd();
  await halved.server.tell(halved.client, 'still open');
  expect(await relay.send('drain', { route, backend: old.backend })).toEqual({ closed: 2 });
  await drained.client.hearsEnd();
});

test('a connection that cannot move ends in the old relay, which then exits', async () => {
  const { relay, first, succeed } = await startRelay();
  const { client, server } = await (await openRoute(relay)).connect();
  client.socket.end();
  await server.hearsEnd();
  expect(await succeed()).toEqual({ kept: 1 });
  await server.tell(client, 'the last answer');
  server.socket.end();
  await eventually(() => expect(isAlive(first)).toBe(false));
});

test.each([
  ['cannot be run', ['/nonexistent'], 'ENOENT'],
  [
    'dies with the listeners',
    [
      process.execPath,
      '-e',
      "process.on('message', (m) => m.kind === 'serve' && process.exit(3)); process.send('ready')",
    ],
    'exited with 3',
  ],
])('after a successor that %s, the relay serves on, and can be succeeded', async (_, by, words) => {
  const { relay, first, succeed } = await startRelay();
  const front = await openRoute(relay);
  const before = await front.connect();
  expect((await refusal(succeed(by))).message).toContain(words);
  const after = await front.connect();
  expect(isAlive(first)).toBe(true);
  await succeed();
  for (const { client, server } of [before, after]) await client.tell(server, 'hello');
});

test('a succession waits for a handover to release its connections', async () => {
  const { relay, succeed, running } = await startRelay();
  const old = await openRoute(relay);
  await switchRoute(relay, old.port);
  await relay.send('dismiss', { route, backend: old.backend, holdHttp2: true });
  const succeeded = succeed();
  expect(await within(succeeded, 1500)).toBeUndefined();
  expect(running()).toEqual(['relay']);
  await relay.send('release', { route });
  expect(await succeeded).toEqual({ kept: 0 });
});

/** Each makes Node behave as a later one might. */
const changesOfNode = [
  [
    'a listener does not hand over',
    `const { listen } = net.Server.prototype;
     net.Server.prototype.listen = function (...args) {
       return listen.apply(this, args).prependOnceListener('listening', () => {
         const usual = this._handle.onconnection;
         Object.defineProperty(this._handle, 'onconnection', { get: () => usual, set() {} });
       });
     };`,
  ],
  [
    'a socket does not read into the buffer',
    `const { Socket } = net;
     net.Socket = function (options) { return new Socket({ ...options, onread: undefined }); };`,
  ],
  [
    "a socket's descriptor takes no write",
    `const { writeSync } = fs;
     fs.writeSync = (fd, ...rest) => writeSync(fs.fstatSync(fd).isSocket() ? -1 : fd, ...rest);`,
  ],
  [
    'a socket that was stopped goes on reading',
    `const { resume } = net.Socket.prototype;
     net.Socket.prototype.resume = function () {
       if (this._handle?.reading) this._handle.readStart();
       return resume.call(this);
     };`,
  ],
];

test.each(changesOfNode)(
  'on a Node where %s, a successor says so and the relay serves on',
  async (words, change) => {
    const { layout, relay, first, succeed } = await startRelay();
    const front = await openRoute(relay);
    const before = await front.connect();
    const preload = `import fs from 'node:fs'; import net from 'node:net'; import module from 'node:module';
    ${change} module.syncBuiltinESMExports();`;
    const changed = command.toSpliced(1, 0, `--import=data:text/javascript,${encodeURIComponent(preload)}`);
    expect((await refusal(succeed(changed))).message).toContain('it exited with 1');
    expect(readFileSync(layout.serviceLog('relay'), 'utf8')).toContain(
      `relay: it cannot run on Node ${process.version}, where ${words}`,
    );
    expect(isAlive(first)).toBe(true);
    for (const { client, server } of [before, await front.connect()]) await client.tell(server, 'hello');
  },
);

test('a successor gets every port of a route, and they all follow its next switch', async () => {
  const { relay, succeed } = await startRelay();
  const { port } = await openRoute(relay);
  const second = await findFreePort();
  await relay.send('open', { route, address, port, also: [{ address, port: second }] });
  await succeed();
  const { connectVia } = await switchRoute(relay, port);
  for (const each of [port, second]) {
    const { client, server } = await connectVia(each);
    await client.tell(server, 'request');
  }
});
