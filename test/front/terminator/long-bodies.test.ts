// The server here is a stand-in, which answers each request with its body.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { createServer } from 'node:https';
import { buffer, text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

async function setUp() {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const server = createServer({ cert: pem, key: pem }, async (request, response) =>
    response.end(await buffer(request)),
  );
  const { host, port } = await openFront(keys, await listen(server));
  return { host, port, ca: readFileSync(keys.serverCa, 'utf8') };
}

test('HTTP/1.1 carries long bodies that come while the client has yet to take an answer', async () => {
  const socket = connect(await setUp());
  onTestFinished(() => socket.destroy());
  const send = (body, connection) =>
    socket.write(
      `POST / HTTP/1.1\r\nhost: x\r\nconnection: ${connection}\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
    );
  // The first is more than the kernel will hold for the client.
  const sent = ['a'.repeat(20_000_000), 'b'.repeat(200_000), 'c'.repeat(200_000)];
  send(sent[0], 'keep-alive');
  await once(socket, 'readable');
  send(sent[1], 'keep-alive');
  send(sent[2], 'close');

  const answers = (await text(socket)).split(/HTTP\/1\.1 200 .*?\r\n\r\n/s).slice(1);
  expect(answers.map((answer, at) => answer === sent[at])).toEqual([true, true, true]);
});

test('HTTP/2 carries as many long bodies at once as it allows, while others wait for their turn', async () => {
  const endpoint = await setUp();
  const session = connectHttp2(`https://${endpoint.host}:${endpoint.port}`, {
    ...endpoint,
    maxSessionMemory: 1000,
  });
  onTestFinished(() => session.destroy());
  const bodies = Array.from({ length: 260 }, (_, at) => Buffer.alloc(1000 * at + 1, `${at},`));
  await Promise.all(
    bodies.map(async (body) =>
      expect(body.equals(await buffer(session.request({ ':method': 'POST' }).end(body)))).toBe(true),
    ),
  );
});
