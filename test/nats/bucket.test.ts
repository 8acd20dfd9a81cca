// @module-tag real

import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { Bucket } from '../../shared/bus/bucket.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { tempDir } from '../support/basics.ts';
import { startNats } from '../support/nats.ts';
import { oldNats } from '../support/programs.ts';

const names = Array.from({ length: 2000 }, (_, at) => `key-${at}`);

it.each([
  ['the oldest', oldNats],
  ['the usual', undefined],
])('a bucket is read whole and then watched, on %s nats-server', async (_, version) => {
  const port = await findFreePort();
  onTestFinished(await startNats(tempDir(), port, { jetstream: { store_dir: 'data' } }, version));
  const bus = await Bus.connect({ url: `nats://127.0.0.1:${port}` }, 'test');
  onTestFinished(() => bus.close());
  const open = () => Bucket.open(bus, 'B', z.object({ n: z.number() }), 1);
  const bucket = await open();
  const raise = (key) => bucket.change(key, (known) => ({ n: (known?.n ?? 0) + 1 }));
  expect(await bucket.keys()).toEqual([]);
  await Promise.all(names.map(raise));

  // A key that is written during the read moves to the stream's end, and must not be missed.
  const [during] = await Promise.all([bucket.keys(), ...names.slice(-200).map(raise), raise('key-0')]);
  expect(during.toSorted()).toEqual(names.toSorted());

  await bucket.delete('key-1');
  const { entries, revision } = await bucket.all();
  expect(['key-0', 'key-1', 'key-1999'].map((key) => entries.get(key).value?.n)).toEqual([2, undefined, 2]);

  const [seen, stopped] = [[], new AbortController()];
  const watching = bucket.watch(stopped.signal, ({ key, value }) => seen.push([key, value.n]), revision);
  await raise('key-2');
  await expect.poll(() => seen).toEqual([['key-2', 2]]);
  stopped.abort();
  await watching;

  for (const key of ['key-1', 'key-3', 'never-written']) {
    const earlier = await bucket.get(key);
    await bucket.touch(key);
    expect(await bucket.swap(key, earlier.revision, { n: 9 })).toBeUndefined();
    expect((await bucket.get(key)).value).toEqual(earlier.value);
  }

  const { streams } = await bus.manager();
  await streams.purge('KV_B', { filter: '$KV.B.key-2' });
  expect(await bucket.keys()).toHaveLength(names.length - 2);
  await streams.delete('KV_B');
  await open();
  await raise('other');
  expect(await bucket.keys()).toEqual(['other']);
});
