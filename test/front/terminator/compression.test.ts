// The server here is a stand-in that compresses as 1.37 does. test/minors/newest has the real one.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';
import { openWatch } from '../../support/watches.ts';

const line = (type, name, resourceVersion) =>
  `${JSON.stringify({ type, object: { metadata: { name, resourceVersion } } })}\n`;

test.each([
  [
    'a streaming list',
    '&allowWatchBookmarks=true&sendInitialEvents=true',
    'gzip',
    ['ADDED one', 'BOOKMARK mark'],
  ],
  ['a plain watch', '', undefined, ['ADDED one']],
])('%s that accepts gzip gets what it would directly, and moves', async (_, query, encoding, first) => {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const slot = (events) =>
    listen(
      createServer({ cert: pem, key: pem }, ({ url, headers }, response) => {
        const compresses = headers['accept-encoding'] === 'gzip' && url.includes('allowWatchBookmarks=true');
        response.writeHead(200, {
          'content-type': 'application/json',
          ...(compresses && { 'content-encoding': 'gzip' }),
        });
        response.write(compresses ? gzipSync(events(url)) : events(url));
      }),
    );
  const front = await openFront(
    keys,
    await slot(() => line('ADDED', 'one', '3') + line('BOOKMARK', 'mark', '7')),
  );
  const endpoint = { host: front.host, port: front.port, ca: readFileSync(keys.serverCa, 'utf8') };
  const watch = await openWatch(endpoint, `/api/v1/pods?watch=true${query}`, undefined, {
    'accept-encoding': 'gzip',
  });
  expect(watch.headers['content-encoding']).toBe(encoding);
  await eventually(() => expect(watch.names()).toEqual(first));
  // A Go client is given an event only once a flush follows it, before the empty last block and the trailer.
  if (encoding) expect(watch.lastBytes.toString('hex')).toMatch(/0000ffff0300.{16}$/);

  await front.follow(
    'b',
    await slot((url) => line('ADDED', `after-${/resourceVersion=(\d+)/.exec(url)[1]}`, '8')),
  );
  await eventually(() => expect(watch.names()).toEqual([...first, 'ADDED after-7']));
});
