// @module-tag real

// The terminator runs in this process, between real servers. A TCP proxy makes the old one lag.
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { serverPort } from '../../shared/host/record.ts';
import { sleep } from '../../shared/system/time.ts';
import { listen } from '../support/basics.ts';
import { addNotes, notes, smallStack, startRoll } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { openFront } from '../support/terminator.ts';
import { fromNow, openWatch } from '../support/watches.ts';

const cluster = 'prod';
let baton;

beforeAll(async () => {
  baton = await Installation.start();
  await baton.apply({ name: cluster, stack: smallStack });
});
afterAll(() => baton?.destroy());

/** A watch that is switched to green while blue still owes it an event from before green's start. */
async function switchWhileLagging(name) {
  const links = [];
  let lagging = false;
  const proxy = await listen(
    createServer((client) => {
      const server = connect(serverPort(baton.record(cluster), 'a'), '127.0.0.1');
      for (const socket of [client, server]) socket.on('error', () => {});
      client.on('close', () => server.destroy()).pipe(server);
      links.push([server, client]);
      if (!lagging) server.pipe(client);
    }),
  );
  const { layout } = baton;
  const keys = {
    serving: layout.slot(cluster, 'a', 'apiserver.pem'),
    proxy: layout.slot(cluster, 'a', 'proxy-client.pem'),
    serverCa: layout.pki(cluster, 'server-ca.crt'),
    clientCa: layout.pki(cluster, 'client-ca.crt'),
    named: [],
  };
  const front = await openFront(keys, proxy);
  const watch = await openWatch(
    { ...baton.endpoint(cluster), port: front.port },
    `${await fromNow(baton, cluster, notes)}&labelSelector=note`,
  );
  await addNotes(baton, cluster, `${name}-seen`);
  await expect.poll(watch.names).toHaveLength(1);

  lagging = true;
  for (const [server] of links) server.unpipe();
  await addNotes(baton, cluster, `${name}-owed`);
  await startRoll(baton, cluster, { pause: true }).reached('^paused');
  await front.follow('b', serverPort(baton.record(cluster), 'b'));
  await addNotes(baton, cluster, `${name}-later`);
  await sleep(3000);
  expect(watch.names()).toEqual([`ADDED ${name}-seen`]);

  const blue = { backend: `127.0.0.1:${proxy}` };
  function catchUp() {
    lagging = false;
    for (const [server, client] of links) server.pipe(client);
  }
  return { watch, front, blue, catchUp };
}

it('a watch moves only when blue has delivered all that green never saw', async () => {
  const { watch, front, blue, catchUp } = await switchWhileLagging('slow');
  catchUp();
  await expect.poll(() => front.open(blue)).toMatchObject({ open: 0 });
  expect(await front.release(blue)).toMatchObject({ watchesMoved: 1, watchesEnded: 0 });
  await addNotes(baton, cluster, 'slow-last');
  await expect
    .poll(watch.names)
    .toEqual(['seen', 'owed', 'later', 'last'].map((name) => `ADDED slow-${name}`));
  await baton.json('abort', cluster);
});

it('and ends, with nothing skipped, if blue never does', async () => {
  const { watch, front, blue } = await switchWhileLagging('stuck');
  expect(await front.release(blue)).toMatchObject({ watchesMoved: 0, watchesEnded: 1 });
  await expect.poll(() => watch.state).toBe('ended');
  expect(watch.names()).toEqual(['ADDED stuck-seen']);
  await baton.json('abort', cluster);
});
