import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { within } from '../../../shared/system/time.ts';
import { eventually } from '../../support/basics.ts';
import { openReplicas, servedBy } from '../../support/replica-fronts.ts';

const quietMs = 200;

async function setUp(...hosts) {
  const replicas = await openReplicas(...hosts);
  const admin = replicas.a.client(
    await replicas.certificate({ commonName: 'admin', group: 'system:masters' }),
  );
  return { ...replicas, admin, hold: () => admin.open('/baton/hold', { method: 'POST' }) };
}

test('the lineup and the hold are for system:masters', async () => {
  const { a, admin, certificate } = await setUp('a');
  const jane = a.client(await certificate({ commonName: 'jane', group: 'staff' }));
  const statuses = (path, method) =>
    Promise.all([a.api, jane, admin].map(async (api) => (await api.fetch(path, { method })).status));
  expect(await statuses('/baton/lineup')).toEqual([401, 403, 404]);
  expect(await statuses('/baton/hold')).toEqual([401, 403, 405]);
  const lineup = { id: 'x', epoch: 7, replicas: [] };
  await a.follow([], { lineup });
  expect([await admin.json('/baton/lineup'), a.server.seen]).toEqual([lineup, []]);
});

test('a hold is answered when the writes in flight are, and keeps new writes until it is closed', async () => {
  const { a, hold } = await setUp('a');
  const goOn = a.server.stall();
  const first = servedBy(a, 'PUT');
  await eventually(() => expect(a.server.seen).toHaveLength(1));
  const held = hold();
  expect(await within(held, quietMs)).toBeUndefined();
  const second = servedBy(a, 'POST');
  goOn();
  expect([await first, (await held).statusCode, await servedBy(a)]).toEqual(['a', 200, 'a']);
  expect(await within(second, quietMs)).toBeUndefined();
  expect(a.server.seen).toEqual(['PUT /api/v1/pods', 'GET /api/v1/pods']);
  (await held).destroy();
  expect(await within(second, 1500)).toBe('a');
});

test('a hold keeps the writes of a peer too, outwaits no slow write, and ends by itself', async () => {
  const { a, b, hold } = await setUp('a', 'b');
  await a.follow([]);
  await b.follow([a], { divert: true });
  expect(await servedBy(b)).toBe('a');
  // This write promises a body that never comes.
  a.api.fetch('/slow', { method: 'POST', headers: { 'content-length': '9' }, body: 1 }).catch(() => {});
  await eventually(() => expect(a.server.seen).toContain('POST /slow'));
  const held = await hold();
  const written = servedBy(b, 'POST');
  expect(await within(written, quietMs)).toBeUndefined();
  expect([held.statusCode, await text(held), await written]).toEqual([200, '', 'a']);
});

test('a hold lets the writes pass that go to a peer', async () => {
  const { a, b, hold } = await setUp('a', 'b');
  await a.follow([b], { divert: true });
  expect(await servedBy(a)).toBe('b');
  await hold();
  expect(await within(servedBy(a, 'POST'), 1500)).toBe('b');
});
