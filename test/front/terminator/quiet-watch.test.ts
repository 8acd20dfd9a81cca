// The servers here are stand-ins: a real one takes over a minute of quiet, and then a burst of writes, to forget a version.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect, test } from 'vitest';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';
import { openWatch } from '../../support/watches.ts';

const line = (type, name, resourceVersion) =>
  `${JSON.stringify({ type, object: { metadata: { name, resourceVersion } } })}\n`;
const tooOld = `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410 } })}\n`;

async function watchOverSwitch(answerOfNew) {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  const slot = (answer) =>
    listen(
      createServer({ cert: pem, key: pem }, ({ url }, response) => {
        response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
        answer(response, /resourceVersion=(\d+)/.exec(url)?.[1]);
      }),
    );
  const old = { first: undefined, refused: 0 };
  const front = await openFront(
    keys,
    await slot((response) => {
      old.first ??= response;
      if (response === old.first) return response.write(line('ADDED', 'one', '670'));
      old.refused++;
      response.end(tooOld);
    }),
  );
  const endpoint = { host: front.host, port: front.port, ca: readFileSync(keys.serverCa, 'utf8') };
  const watch = await openWatch(endpoint, '/api/v1/configmaps?watch=true&resourceVersion=600');
  await eventually(() => expect(watch.names()).toEqual(['ADDED one']));
  await front.follow('b', await slot(answerOfNew));
  return { old, watch };
}

test('a watch whose version both servers have forgotten stays on the old one until its bookmark, and misses nothing', async () => {
  const { old, watch } = await watchOverSwitch((response, version) =>
    version === '700' ? response.write(line('ADDED', 'three', '701')) : response.end(tooOld),
  );
  await eventually(() => expect(old.refused).toBe(1));
  old.first.write(line('ADDED', 'two', '680'));
  await eventually(() => expect(watch.names()).toEqual(['ADDED one', 'ADDED two']));
  old.first.write(line('BOOKMARK', 'mark', '700'));
  await eventually(() => expect(watch.names()).toEqual(['ADDED one', 'ADDED two', 'ADDED three']));
  await eventually(() => expect(old.first.destroyed).toBe(true));
});

test('the old request ends once the new server has accepted the watch, even without an event', async () => {
  const { old, watch } = await watchOverSwitch(() => {});
  await eventually(() => expect(old.first.destroyed).toBe(true));
  expect([old.refused, watch.names()]).toEqual([0, ['ADDED one']]);
});
