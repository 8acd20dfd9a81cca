// @module-tag real

import { afterAll, beforeAll, expect, it } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { addNotes, notesIn, smallStack, startRoll, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
const hoursAhead = (hours) => new Date(Date.now() + hours * 3.6e6).toISOString().slice(11, 16);
const windows = [{ from: hoursAhead(6), to: hoursAhead(7), timeZone: 'UTC' }];
const spec = { name: cluster, stack: smallStack, windows };
let baton;
let bus;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', takeover: '2s' } });
  bus = await Bus.connect(busAddress(baton.layout, 'scheduler', {}), 'test');
  await baton.apply(spec);
});
afterAll(async () => {
  await bus?.close();
  await baton?.destroy();
});

async function past(stream) {
  const all = [];
  for await (const each of stream) all.push(each);
  return all;
}

const reports = () => past(baton.client.reports(cluster, undefined, { range: 'past' }));
const status = () => baton.status(cluster);
const untilIdle = () => expect.poll(async () => (await status()).roll).toBeUndefined();

/** Applies a file outside the window. Returns once its roll waits, with the command that waits for that roll. */
async function applyWaiting(changes) {
  const before = (await status()).roll?.id;
  const command = baton.run('apply', '-f', baton.file({ ...spec, ...changes }), '--json');
  await expect
    .poll(async () => {
      const { roll } = await status();
      return roll?.id !== before && roll?.reason;
    })
    .toContain('outside the maintenance windows');
  return { id: (await status()).roll.id, ended: command.then(({ stdout }) => JSON.parse(stdout).report) };
}

it('a create has events and a report, and is the first generation', { tags: 'ci' }, async () => {
  const [report] = await reports();
  expect(report).toMatchObject({ action: 'create', outcome: 'succeeded', toVersion: versions.old });
  const events = await past(baton.client.events(cluster, report.id, { range: 'past' }));
  expect(events).toContainEqual(expect.objectContaining({ phase: 'creating' }));
  expect(events.at(-1).phase).toBe('done');
  expect((await status()).wanted).toEqual({ generation: 1, version: versions.old, served: true });
});

it('a change that waits for its window, and is then taken back, never happens', { tags: 'ci' }, async () => {
  await untouched(baton, cluster, async () => {
    const { generation } = (await status()).wanted;
    const first = await applyWaiting({ version: versions.new });
    expect((await status()).wanted).toEqual({
      generation: generation + 1,
      version: versions.new,
      served: false,
    });

    expect(await baton.apply(spec, '--diff')).toMatchObject({ replaced: [first.id] });
    expect(await baton.apply(spec)).toMatchObject({ action: 'update', changes: [], replaced: [first.id] });
    expect(await first.ended).toMatchObject({ outcome: 'refused', errorCode: 'Superseded' });
    await untilIdle();
    expect(await status()).toMatchObject({
      version: versions.old,
      queued: [],
      wanted: { generation: generation + 2, version: versions.old, served: true },
    });
    expect(await baton.apply(spec)).toMatchObject({ action: 'none' });
  });
});

it('a file that has fallen behind calls off a requested upgrade only if it may downgrade', async () => {
  const roll = startRoll(baton, cluster, { version: versions.new });
  await roll.reached('outside the maintenance windows');
  expect(await baton.refusal('apply', '-f', baton.file(spec))).toMatch(/taken by roll .* --allow-downgrade/);
  expect((await baton.apply(spec, '--allow-downgrade')).replaced).toHaveLength(1);
  expect(await roll.report).toMatchObject({ outcome: 'refused', errorCode: 'Cancelled' });
  await untilIdle();
});

it('a file of the version that serves is not called unchanged while a roll to an older version waits', async () => {
  const roll = startRoll(baton, cluster, { version: 'v1.33.1' });
  await roll.reached('outside the maintenance windows');
  expect((await baton.apply(spec)).replaced).toHaveLength(1);
  expect(await roll.report).toMatchObject({ outcome: 'refused', errorCode: 'Cancelled' });
  await untilIdle();
});

it('of several files only the last is rolled out, even if NATS has lost its place in the queue', async () => {
  const slot = baton.record(cluster).activeSlot;
  const first = await applyWaiting({ sans: ['one.test'] });
  const second = await applyWaiting({ sans: ['two.test'] });
  expect(await first.ended).toMatchObject({ errorCode: 'Superseded' });

  await baton.kill('roll-scheduler');
  await (await bus.jetStream().views.kv('BATON_QUEUES')).delete(cluster);
  await baton.up();
  await expect.poll(async () => (await status()).roll?.id).toBe(second.id);
  await baton.json('promote', cluster);
  expect(await second.ended).toMatchObject({ outcome: 'succeeded', from: slot });
  expect(await baton.json('get', cluster)).toMatchObject({ sans: ['two.test'] });
});

it('a rollback is a generation too, so a file that was waiting does not undo it', {
  tags: 'ci',
}, async () => {
  await baton.apply({ ...spec, sans: ['three.test'] }, '--now');
  const waiting = await applyWaiting({ sans: ['three.test', 'four.test'] });
  const { generation } = (await status()).wanted;
  await baton.json('rollback', cluster);
  expect(await waiting.ended).toMatchObject({ outcome: 'refused', errorCode: 'Superseded' });
  expect((await status()).wanted).toMatchObject({ generation: generation + 1, served: true });
});

it('a delete ends the rolls that wait, and if it is sent again it leaves the restarted cluster alone', async () => {
  const serving = await baton.json('get', cluster);
  await addNotes(baton, cluster, 'kept');
  const { incarnation } = baton.record(cluster);
  const waiting = await applyWaiting({ sans: ['never.test'] });
  await baton.json('delete', cluster);
  expect(await waiting.ended).toMatchObject({ outcome: 'refused', errorCode: 'ClusterDeleted' });
  expect((await reports()).at(-1)).toMatchObject({ action: 'delete', outcome: 'succeeded' });
  expect(await baton.apply(serving)).toMatchObject({ action: 'start' });

  // As if NATS had gone back to a copy from the time of the delete.
  const { host } = await status();
  const operation = { id: 'stale', kind: 'delete', purge: true, incarnation };
  const state = { format: 2, cluster, host, operation, position: { step: 'delete' }, findings: {} };
  await (await bus.jetStream().views.kv('BATON_ROLLS')).put(`${cluster}.stale`, JSON.stringify(state));
  const queue = { format: 1, entries: [{ id: 'stale', repair: true }] };
  await (await bus.jetStream().views.kv('BATON_QUEUES')).put(cluster, JSON.stringify(queue));
  expect(await baton.client.follow(cluster, 'stale')).toMatchObject({
    outcome: 'refused',
    errorCode: 'Busy',
  });
  expect(await notesIn(baton, cluster)).toContain('kept');
});

it('a create outlives its scheduler, and has one report', async () => {
  const command = baton.run('apply', '-f', baton.file({ name: 'late', stack: smallStack }));
  for await (const { reason } of baton.client.events('late', undefined, { range: 'all' })) if (reason) break;
  expect(await baton.refusal('abort', 'late')).toContain('is no roll');
  await baton.kill('roll-scheduler');
  await command;
  await baton.up();
  for await (const report of baton.client.reports('late', undefined, { range: 'all' })) {
    expect(report).toMatchObject({ action: 'create', outcome: 'succeeded' });
    break;
  }
  await expect.poll(async () => (await baton.status('late')).ready).toBe(true);
  expect(await past(baton.client.reports('late', undefined, { range: 'past' }))).toHaveLength(1);
});
