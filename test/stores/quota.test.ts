// @module-tag real

import { afterAll, beforeAll, expect, it } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { addNotes, eventually, notes, notesIn, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { reboot } from '../support/records.ts';

const baton = new Installation();
const cluster = 'prod';
const spec = { name: cluster, stack: smallStack, storeQuota: '16Mi' };
const quotaBytes = 16 << 20;

beforeAll(async () => {
  await baton.up();
  await baton.apply(spec);
  await addNotes(baton, cluster, 'kept');
});
afterAll(() => baton.destroy());

let writes = 0;
const write = (name, kilobytes) =>
  baton.kube(cluster, `${notes}/${name}?fieldManager=test`, {
    method: 'PATCH',
    headers: { 'content-type': 'application/apply-patch+yaml' },
    body: {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name },
      data: { load: `${++writes}`.padEnd(kilobytes << 10, 'x') },
    },
  });

async function fill(nameOf) {
  const writing = async () => {
    for (let count = 0; count < 400; count++) await write(nameOf(count), 100);
  };
  await expect(writing()).rejects.toThrow('database space exceeded');
}

it('history that would pass the quota is compacted first, and no write fails', async () => {
  for (let written = 0; written < 1.25 * quotaBytes; written += 300 << 10) {
    await write('busy', 300);
    await sleep(1000);
  }
  expect((await baton.status(cluster)).store).toEqual({ quotaBytes, usedBytes: expect.any(Number) });
});

it('an alarm that a burst of history has raised is cleared', async () => {
  await fill(() => 'busy');
  await eventually(() => write('busy', 1));
});

it('when the objects themselves fill it, the alarm is named, reads go on after a reboot, and a new quota ends it', async () => {
  // The first alarm may be cleared, since there is still some history to drop.
  await eventually(async () => {
    await fill((count) => `large-${writes}-${count}`);
    await sleep(12_000);
    expect((await baton.status(cluster)).store.problem).toContain('NOSPACE');
  });
  await reboot(baton);
  await eventually(async () => expect(await notesIn(baton, cluster)).toEqual(['kept']));
  expect(await baton.status(cluster)).toMatchObject({
    ready: false,
    message: expect.stringContaining('storeQuota'),
  });

  expect(await baton.apply({ ...spec, storeQuota: '64Mi' })).toMatchObject({ action: 'update' });
  await eventually(() => write('busy', 1));
  await expect
    .poll(async () => (await baton.status(cluster)).store)
    .toEqual({ quotaBytes: 64 << 20, usedBytes: expect.any(Number) });
});
