import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { serveControl } from '../../../services/front-agent/control.ts';
import { RelayClient } from '../../../shared/host/relay/client.ts';
import { relayVerbs } from '../../../shared/host/relay/protocol.ts';
import { eventually, modeOf, refusal, tempDir, writeFile } from '../../support/basics.ts';
import { openRelay, openRoute, Peer, route } from './support.ts';

const set = (backend) => `${JSON.stringify({ verb: 'set', input: { route, backend } })}\n`;

test.each([
  ['a short path', 'relay'],
  ['a path too long for a socket address', 'é'.repeat(60)],
])('under %s, the control socket answers and only its owner can open it', async (_, name) => {
  const relay = await openRelay(join(tempDir(), name));
  expect(await relay.send('list', {})).toEqual([]);
  expect(modeOf(relay.socketPath)).toBe(0o600);
});

test("a dead relay's socket file is reported as no answer, and a new relay replaces it", async () => {
  const dir = tempDir();
  const client = new RelayClient(writeFile(join(dir, 'control.sock')));
  expect(await refusal(client.send('list', {}))).toMatchObject({
    code: 'Unreachable',
    message: expect.stringContaining('is front-agent running?'),
  });
  await openRelay(dir);
  expect(await client.send('list', {})).toEqual([]);
});

test.each([
  ['text that is not JSON', 'hello\n', 'JSON'],
  ['a line without end', 'x'.repeat(70_000), 'a command may have 65536 characters'],
  ['deep nesting', `${'['.repeat(5000)}\n`, 'nested more than 32 deep'],
  ['JSON that is no command', 'null\n', 'expected object'],
  ['an unknown verb', '{"verb":"constructor","input":{}}\n', 'verb: expected "open" or'],
  ['a backend without a port', set('127.0.0.1'), 'expected ADDRESS:PORT'],
  ['a backend whose port is out of range', set('127.0.0.1:65536'), 'expected ADDRESS:PORT'],
])('%s gets a failure, and changes nothing', async (_, line, words) => {
  const relay = await openRelay();
  const { backend } = await openRoute(relay);
  const socket = connect(relay.socketPath);
  socket.write(line);
  expect(JSON.parse(await text(socket)).failure).toEqual({
    code: 'BadRequest',
    message: expect.stringContaining(words),
  });
  expect((await relay.find(route)).backend).toBe(backend);
});

test('a command that comes in pieces holds up no other, and is answered when whole', async () => {
  const relay = await openRelay();
  const slow = new Peer(connect(relay.socketPath));
  slow.socket.write('{"verb":"li');
  expect(await relay.send('list', {})).toEqual([]);
  slow.socket.write('st","input":{}}\n');
  await slow.hears('{"output":[]}\n');
});

test('a client that ends its side in place of its line is answered', async () => {
  const relay = await openRelay();
  expect(await text(connect(relay.socketPath).end('{"verb":"list","input":{}}'))).toBe('{"output":[]}\n');
});

test('a client that never ends its line is told so, and then cut off', async () => {
  const path = join(tempDir(), 'control.sock');
  await serveControl(path, relayVerbs, {}, 20);
  const idle = new Peer(connect({ path, allowHalfOpen: true }));
  await idle.hears('{"failure":{"code":"BadRequest","message":"no whole line came in 20 ms"}}\n');
  await eventually(() => {
    idle.socket.write(' ');
    expect(idle.socket.destroyed).toBe(true);
  });
});
