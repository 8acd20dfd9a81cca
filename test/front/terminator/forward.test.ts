import { readFileSync } from 'node:fs';
import { createServer } from 'node:tls';
import { expect, test } from 'vitest';
import { Api, using } from '../../../shared/kube/api.ts';
import { listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

test('an answer that arrives at once in several chunks is passed on whole, and frees its connection', async () => {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const chunks = ['one', 'two', 'six', ''].map((chunk) => `${chunk.length}\r\n${chunk}\r\n`).join('');
  let connections = 0;
  const server = createServer({ cert: pem, key: pem }, (socket) => {
    connections++;
    socket.on('data', () => socket.write(`HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n${chunks}`));
  });
  const { host, port } = await openFront(keys, await listen(server));

  await using(new Api({ host, port, ca: readFileSync(keys.serverCa, 'utf8') }), async (api) => {
    for (const _ of [1, 2]) expect(await api.fetch('/version')).toEqual({ status: 200, body: 'onetwosix' });
  });
  expect(connections).toBe(1);
});
