import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { sleep, within } from '../../../shared/system/time.ts';
import { eventually, listen } from '../../support/basics.ts';
import { healthOf, openReplicas, openWatch, servedBy } from '../../support/replica-fronts.ts';

const comesTo = (front, host) => eventually(async () => expect(await servedBy(front)).toBe(host));
const isIdle = ({ front, backend }) =>
  eventually(async () => expect(await front.open({ backend })).toEqual({ open: 0, active: true }));

/** Writes once more, and expects that the watch has had every version once. */
async function expectWhole(watch, write) {
  const all = Array.from({ length: write() - 1 }, (_, at) => at + 2);
  await eventually(() => expect(watch).toEqual({ versions: all, isOver: false }));
}

/** A way to a front that can be made to swallow every byte, as a frozen host does. */
async function linkTo({ host, front }) {
  const sockets = new Set();
  let isFrozen = false;
  const port = await listen(
    createServer((near) => {
      const far = connect(front.port, front.host);
      for (const [from, to] of [
        [near, far],
        [far, near],
      ]) {
        sockets.add(from);
        from
          .on('data', (data) => isFrozen || to.write(data))
          .on('error', () => {})
          .on('close', () => isFrozen || to.destroy());
      }
    }),
  );
  onTestFinished(() => sockets.forEach((socket) => void socket.destroy()));
  return {
    host,
    address: `${front.host}:${port}`,
    freeze: () => {
      isFrozen = true;
    },
  };
}

test('with its server dead a front uses a peer, fails its health checks, and comes back with its watches', async () => {
  const { a, b, write } = await openReplicas('a', 'b');
  const watch = await openWatch(a.api);
  await expectWhole(watch, write);
  await a.server.kill();
  await expectWhole(watch, write);
  const body = 'x'.repeat(1_000_000);
  expect(await a.api.json('/write', { method: 'POST', body })).toMatchObject({
    host: 'b',
    body: `"${body}"`,
  });
  expect([await healthOf(a), (await a.api.fetch('/readyz')).status, await healthOf(b)]).toEqual([
    503, 503, 200,
  ]);

  await a.server.start();
  await comesTo(a, 'a');
  await expectWhole(watch, write);
  await isIdle(b);
  expect(await healthOf(a)).toBe(200);
});

test('a server that hangs loses its reads and watches within about 2 s, and keeps the write that it has', async () => {
  const { a, b, write } = await openReplicas('a', 'b');
  const watch = await openWatch(a.api);
  const goOn = a.server.stall();
  const written = servedBy(a, 'POST');
  expect(await within(servedBy(a), 4000)).toBe('b');
  expect(await healthOf(a)).toBe(503);
  await expectWhole(watch, write);
  goOn();
  expect(await written).toBe('a');
  expect(b.server.seen).not.toContain('POST /api/v1/pods');
});

test('when all servers stall together, as in an election, no front changes anything', async () => {
  const { a, b } = await openReplicas('a', 'b');
  const goOn = [a.server.stall(), b.server.stall()];
  const read = servedBy(a);
  await sleep(2600);
  expect([await healthOf(a), await healthOf(b)]).toEqual([200, 200]);
  for (const each of goOn) each();
  expect([await read, await servedBy(a), b.server.seen]).toEqual(['a', 'a', []]);
});

test('a diverted front empties its server, forwards health checks, and can take the server back', async () => {
  const { a, b, write } = await openReplicas('a', 'b');
  const watch = await openWatch(a.api);
  await a.follow([b], { divert: true });
  expect([await servedBy(a, 'POST'), (await a.api.json('/readyz')).host, await healthOf(a)]).toEqual([
    'b',
    'b',
    503,
  ]);
  await expectWhole(watch, write);
  await isIdle(a);
  expect(await a.front.release({ backend: a.backend })).toMatchObject({ watchesMoved: 1, watchesEnded: 0 });
  await a.follow([b]);
  await comesTo(a, 'a');
  await expectWhole(watch, write);
  await isIdle(b);
});

test('on kine, a list through a peer waits until that has the writes that the own server answered', async () => {
  const { a, b, write } = await openReplicas('a', 'b');
  expect(await servedBy(a, 'POST')).toBe('a');
  const version = write();
  b.server.staleAnswers = 3;
  await a.follow([b], { divert: true, slotsLag: true });
  expect(await a.api.json('/api/v1/pods')).toMatchObject({
    host: 'b',
    metadata: { resourceVersion: String(version) },
  });
});

test('a watch outlasts its peer leaving the list, and a roll on the next', async () => {
  const { a, b, c, write } = await openReplicas('a', 'b', 'c');
  await a.follow([b], { divert: true });
  const watch = await openWatch(a.api);
  await a.follow([c], { divert: true });
  await expectWhole(watch, write);
  await isIdle(b);
  await c.front.follow('b', b.server.port);
  await expectWhole(watch, write);
  await eventually(() => expect(c.server.watches.size).toBe(0));
  expect(await servedBy(a)).toBe('b');
});

test('a frozen peer is left, with the read and the watch that it had', async () => {
  const { a, b, c, write } = await openReplicas('a', 'b', 'c');
  const link = await linkTo(b);
  await a.follow([link], { divert: true });
  const watch = await openWatch(a.api);
  await a.follow([link, c], { divert: true });
  expect(await servedBy(a)).toBe('b');
  link.freeze();
  expect(await within(servedBy(a), 4000)).toBe('c');
  await expectWhole(watch, write);
  expect(await Promise.all([1, 2, 3, 4].map(() => servedBy(a, 'POST')))).toEqual(['c', 'c', 'c', 'c']);
});

test('with every server dead a write waits, and is sent once when one is back', async () => {
  const { a, b } = await openReplicas('a', 'b');
  await Promise.all([a.server.kill(), b.server.kill()]);
  await sleep(50);
  const written = servedBy(a, 'POST');
  expect(await within(written, 700)).toBeUndefined();
  await b.server.start();
  expect([await written, b.server.seen]).toEqual(['b', ['POST /api/v1/pods']]);
});

test('a write that a peer’s server took and dropped gets 502, and goes nowhere else', async () => {
  const { a, b, c } = await openReplicas('a', 'b', 'c');
  await a.follow([b], { divert: true });
  b.server.stall();
  const answer = a.api.fetch('/write', { method: 'POST' });
  await eventually(() => expect(b.server.seen).toEqual(['POST /write']));
  await b.server.kill();
  expect([(await answer).status, a.server.seen, c.server.seen]).toEqual([502, [], []]);
});

test('a request passes through diverted fronts, but not in circles', async () => {
  const { a, b, c } = await openReplicas('a', 'b', 'c');
  await a.follow([b], { divert: true });
  await b.follow([c], { divert: true });
  expect(await servedBy(a)).toBe('c');
  await c.follow([a], { divert: true });
  expect(await a.api.fetch('/api/v1/pods')).toMatchObject({
    status: 503,
    body: expect.stringContaining('too many fronts'),
  });
});

test('a front without peers asks its server nothing unbidden', async () => {
  const { a } = await openReplicas('a');
  const before = a.server.checks;
  await sleep(700);
  expect(a.server.checks).toBe(before);
  await a.server.kill();
  expect(await a.api.fetch('/baton/healthz')).toEqual({
    status: 503,
    body: 'the server in slot a is not ready\n',
  });
});
