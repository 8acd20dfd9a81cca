import { expect, test } from 'vitest';
import { z } from 'zod';
import { Bucket } from '../../shared/bus/bucket.ts';
import { busWithBuckets } from '../support/memory-bucket.ts';

/** A bucket with the keys a, b and c, which has been read once. */
async function open() {
  const bus = busWithBuckets();
  const bucket = await Bucket.open(bus, 'B', z.object({ n: z.number() }), 1);
  const fill = async (...keys) => {
    for (const key of keys) await bucket.swap(key, 0, { n: 1 });
  };
  await fill('a', 'b', 'c');
  expect(await bucket.keys()).toEqual(['a', 'b', 'c']);
  bus.buckets.B.delivered = [];
  return { bus, bucket, fill, stored: bus.buckets.B };
}

test('a bucket that has not changed is not read again', async () => {
  const { bucket, stored } = await open();
  expect(await bucket.keys()).toEqual(['a', 'b', 'c']);
  expect([...stored.delivered, ...stored.asked]).toEqual([]);
});

test('after a write, the reading goes on from the last known entry', async () => {
  const { bucket, stored } = await open();
  const before = await bucket.all();
  await bucket.swap('a', 1, { n: 2 });
  await bucket.delete('b');
  expect(await bucket.keys()).toEqual(['a', 'c']);
  expect((await bucket.all()).entries.get('a').value).toEqual({ n: 2 });
  expect(stored.delivered).toEqual(['c', 'a', 'b']);
  expect(before.entries.get('a').value).toEqual({ n: 1 });
});

test('a caller sees its own write, although another read was under way', async () => {
  const { bucket, stored } = await open();
  const status = stored.status.bind(stored);
  const own = new Promise((resolve) => {
    stored.status = async () => {
      stored.status = status;
      const outdated = await status();
      stored.write('d', '{}');
      resolve(bucket.keys());
      return outdated;
    };
  });
  expect(await bucket.keys()).toEqual(['a', 'b', 'c']);
  expect(await own).toEqual(['a', 'b', 'c', 'd']);
});

test('a read that NATS ends too early is taken up again', async () => {
  const { bucket, fill, stored } = await open();
  const watch = stored.watch.bind(stored);
  stored.watch = async (options) => {
    stored.watch = watch;
    const feed = await watch(options);
    return Object.assign(
      feed.map((entry) => ({ ...entry, delta: 0 })),
      { stop: feed.stop },
    );
  };
  await fill('d', 'e');
  expect(await bucket.keys()).toEqual(['a', 'b', 'c', 'd', 'e']);
});

test.each([
  ['a reconnection', ({ bus }) => Object.assign(bus, { session: new AbortController().signal })],
  ['the bucket was made anew', ({ stored }) => Object.assign(stored, { created: 'second' })],
])('after %s, the same revisions are not taken for the same entries', async (_, happen) => {
  const opened = await open();
  opened.stored.lose();
  happen(opened);
  await opened.fill('x', 'y', 'z');
  expect(await opened.bucket.keys()).toEqual(['x', 'y', 'z']);
});

test('what has been lost or purged is forgotten', async () => {
  const { bucket, fill, stored } = await open();
  stored.purge('c');
  expect(await bucket.keys()).toEqual(['a', 'b']);
  stored.lose();
  expect(await bucket.keys()).toEqual([]);
  await fill('x');
  expect(await bucket.keys()).toEqual(['x']);
});

test('a damaged value fails only the caller that asks for it', async () => {
  const { bucket, stored } = await open();
  stored.write('b', 'not JSON');
  expect(await bucket.keys()).toEqual(['a', 'b', 'c']);
  const { entries } = await bucket.all();
  expect(() => entries.get('b').value).toThrow('key b of bucket B cannot be read');
});
