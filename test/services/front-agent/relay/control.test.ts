import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { RelayClient } from '../../../../shared/relay/client.ts';
import { modeOf, refusal, tempDir, writeFile } from '../../../shared/support.ts';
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
  ['a line without end', 'x'.repeat(5000), 'JSON'],
  ['JSON that is no command', 'null\n', 'expected object'],
  ['an unknown verb', '{"verb":"constructor","input":{}}\n', 'verb: expected "open" or'],
  ['a backend without a port', set('127.0.0.1'), 'expected ADDRESS:PORT'],
  ['a backend whose port is out of range', set('127.0.0.1:65536'), 'expected ADDRESS:PORT'],
])('%s gets a failure, and changes nothing', async (_, line, words) => {
  const relay = await openRelay();
  const { backend } = await openRoute(relay);
  const socket = connect(relay.socketPath);
  socket.write(line);
  expect(JSON.parse(await text(socket)).failure.message).toContain(words);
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
