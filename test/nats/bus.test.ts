// @module-tag real
// @module-tag offline
// @module-tag ci

import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { Bucket } from '../../shared/bus/bucket.ts';
import { call } from '../../shared/bus/call.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { consume, findStored, place } from '../../shared/bus/consumer.ts';
import { serve } from '../../shared/bus/serve.ts';
import { store } from '../../shared/bus/streams.ts';
import { answerWaitMs } from '../../shared/contract/envelope.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { sleep } from '../../shared/system/time.ts';
import { tempDir } from '../support/basics.ts';
import { startNats } from '../support/nats.ts';
import { oldNats } from '../support/programs.ts';

async function connect(version = undefined) {
  const port = await findFreePort();
  onTestFinished(await startNats(tempDir(), port, { jetstream: { store_dir: 'data' } }, version));
  const bus = await Bus.connect({ url: `nats://127.0.0.1:${port}` }, 'test');
  onTestFinished(() => bus.close());
  return bus;
}

describe.each([
  ['the oldest', oldNats],
  ['the usual', undefined],
])('a consumer, on %s nats-server', (_, version) => {
  async function open(retention = 'limits') {
    const bus = await connect(version);
    const { streams, consumers } = await bus.manager();
    await streams.add({ name: 'S', subjects: ['s.*'], retention });
    const reader = { stream: 'S', name: 'reader', places: await Bucket.open(bus, 'P', place, 1) };
    async function readUpTo(last) {
      const [done, read] = [new AbortController(), []];
      await consume(bus, reader, done.signal, async (delivery) => {
        read.push(delivery);
        if (delivery.subject === `s.${last}`) done.abort();
      });
      await expect.poll(async () => (await consumers.info('S', 'reader')).num_ack_pending).toBe(0);
      return read;
    }
    const send = async (...names) => {
      for (const name of names) await store(bus, `s.${name}`, {});
    };
    return { bus, consumers, send, readUpTo };
  }
  const subjectsOf = (read) => read.map(({ subject }) => subject);

  it.each(['interest', 'workqueue'])(
    'that exists without a noted place goes on where it was, with retention by %s',
    async (retention) => {
      const { bus, consumers, send, readUpTo } = await open(retention);
      const { created } = await consumers.add('S', {
        durable_name: 'reader',
        ack_policy: 'explicit',
        max_ack_pending: 1,
      });
      await send('a', 'b', 'c');
      await (await (await bus.jetStream().consumers.get('S', 'reader')).next()).ackAck();
      expect(subjectsOf([...(await readUpTo('b')), ...(await readUpTo('c'))])).toEqual(['s.b', 's.c']);
      expect(await consumers.info('S', 'reader')).toMatchObject({ created });
    },
  );

  it.each(['limits', 'workqueue'])(
    'that was deleted is made again at its place, with retention by %s',
    async (retention) => {
      const { consumers, send, readUpTo } = await open(retention);
      await send('a', 'b');
      await readUpTo('a');
      await consumers.delete('S', 'reader');
      expect(subjectsOf(await readUpTo('b'))).toEqual(['s.b']);
    },
  );

  it('and a look ahead give a message the same time, from which its made id comes', async () => {
    const { bus, send, readUpTo } = await open();
    await send('a', 'b', 'a', 'c');
    const { sequence, storedAt } = (await readUpTo('c'))[2];
    expect(await findStored(bus, 'S', 2, 's.a')).toMatchObject({ sequence, storedAt });
    expect(await findStored(bus, 'S', 4, 's.a')).toBeUndefined();
  });
});

it('a service with 10,000 calls in progress refuses the next, until they have ended', async () => {
  const bus = await connect();
  let [started, finish] = [0, undefined];
  const finished = new Promise((resolve) => {
    finish = resolve;
  });
  async function wait() {
    started++;
    await finished;
    return {};
  }
  serve(bus, 'service', { wait: { input: z.object({}), output: z.object({}) } }, { wait }, console);
  const envelope = (id) => ({ call: id, timeoutMs: 60_000, input: {} });
  for (let id = 0; id < 10_000; id++) bus.nats.publish('service.wait', JSON.stringify(envelope(`${id}`)));
  await expect.poll(() => started).toBe(10_000);

  const ask = async () => (await bus.request('service.wait', envelope('one more'), 30_000)).data;
  expect(await ask()).toMatchObject({ failure: { code: 'Busy' } });
  finish();
  expect(await ask()).toMatchObject({ status: 'done' });
});

/** A service that starts only fresh calls. `leave` makes the message of a caller that then goes away. */
async function freshService() {
  const bus = await connect();
  const started = [];
  const verbs = { note: { input: z.object({ word: z.string() }), output: z.object({}) } };
  async function note({ word }) {
    started.push(word);
    return {};
  }
  serve(bus, 'service', verbs, { note }, console, { onlyFresh: true });
  const target = { subject: 'service.note', who: 'the service', verb: verbs.note };
  const ask = (word) => call(bus, target, { word }, { timeoutMs: 60_000, patienceMs: 30_000 });
  async function leave() {
    const message = { call: 'gone', timeoutMs: 60_000, input: { word: 'gone' }, echo: '' };
    const { echo } = (await bus.request('service.note', message, 30_000)).data;
    return () => bus.nats.publish('service.note', JSON.stringify({ ...message, echo }));
  }
  return { started, ask, leave };
}

it('a service that wakes from a pause starts no call whose caller has gone, and serves one that still waits', async () => {
  const { started, ask, leave } = await freshService();
  await ask('before');
  const arrive = await leave();
  for (const _ of ['the call', 'its repeat']) arrive();
  const waiting = ask('waiting');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
  await waiting;
  await ask('after');
  expect(started).toEqual(['before', 'waiting', 'after']);
});

it('a call that was held up on its way to NATS is not started after a later one', async () => {
  const { started, ask, leave } = await freshService();
  const arrive = await leave();
  await sleep(answerWaitMs + 100);
  await ask('later');
  arrive();
  await ask('last');
  expect(started).toEqual(['later', 'last']);
});
