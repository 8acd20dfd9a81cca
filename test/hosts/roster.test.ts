import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Roster } from '../../services/roll-scheduler/hosts/roster.ts';
import { subjects } from '../../shared/contract/subjects.ts';

const windowMs = 250;
const service = (host, pid = 1) => ({ host, name: 'slot-placer', pid });
const [a, b] = [service('a'), service('b')];

/** A bus on which the services in `running` answer each ping at once. */
class FakeBus {
  session = new AbortController().signal;
  #listeners = new Set();
  nats = {
    publish: () => {
      for (const each of this.running) this.pong(each);
    },
  };

  constructor(running) {
    this.running = running;
  }

  listen(_subject, _queue, hear) {
    this.#listeners.add(hear);
    return () => this.#listeners.delete(hear);
  }

  pong(info) {
    for (const hear of this.#listeners) hear({ subject: subjects.pong(info.host), json: () => info });
  }
}

// Only the clock that bounds the window is stopped, so a busy machine changes no result.
beforeEach(() => vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => vi.useRealTimers());

/** Who answered a call, and whether it waited. `meanwhile` happens within its window. */
async function call(roster, meanwhile = () => {}) {
  const answer = roster.call(windowMs);
  const waited = await Promise.race([
    answer.then(() => false),
    new Promise((resolve) => setImmediate(resolve, true)),
  ]);
  meanwhile();
  vi.advanceTimersByTime(windowMs);
  return { services: await answer, waited };
}

/** A roster that has made its first call. */
async function acquainted(...running) {
  const bus = new FakeBus(running);
  const roster = new Roster(bus);
  await call(roster);
  return { bus, roster };
}

test('the first call waits out its window, and the next returns when all have answered', async () => {
  const roster = new Roster(new FakeBus([b, a]));
  expect(await call(roster)).toEqual({ services: [a, b], waited: true });
  expect(await call(roster)).toEqual({ services: [a, b], waited: false });
});

test('a service that has gone is waited for once', async () => {
  const { bus, roster } = await acquainted(a, b);
  bus.running = [a];
  expect(await call(roster)).toEqual({ services: [a], waited: true });
  expect(await call(roster)).toEqual({ services: [a], waited: false });
});

test('a service that has announced itself is waited for', async () => {
  const { bus, roster } = await acquainted(a);
  bus.pong(b);
  expect(await call(roster, () => bus.pong(b))).toEqual({ services: [a, b], waited: true });
});

test('a restarted service does not answer for the process before it', async () => {
  const { bus, roster } = await acquainted(a);
  bus.running = [service('a', 2)];
  expect(await call(roster)).toEqual({ services: bus.running, waited: true });
  expect((await call(roster)).waited).toBe(false);
});

test('after a reconnection, a whole window is waited out again', async () => {
  const { bus, roster } = await acquainted(a);
  bus.session = new AbortController().signal;
  expect((await call(roster)).waited).toBe(true);
  expect((await call(roster)).waited).toBe(false);
});

test('a window in which the connection was lost does not count', async () => {
  const bus = new FakeBus([a]);
  const roster = new Roster(bus);
  await call(roster, () => {
    bus.session = new AbortController().signal;
  });
  expect((await call(roster)).waited).toBe(true);
});

test('with no service known, each call waits', async () => {
  const { roster } = await acquainted();
  expect(await call(roster)).toEqual({ services: [], waited: true });
});
