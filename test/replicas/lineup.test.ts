// The lineup's rules, on hosts whose store is a variable.
import { readFileSync } from 'node:fs';
import { beforeEach, expect, test, vi } from 'vitest';
import { alone, amend, heed, requireSeat, syncLineup, withState } from '../../shared/control-plane/lineup.ts';
import { Slot } from '../../shared/control-plane/members/slot.ts';
import { isDiverted, keepsStore, mayServe } from '../../shared/host/record.ts';

const store = vi.hoisted(() => ({ text: undefined, revision: 0, answers: true }));

vi.mock('../../shared/control-plane/stores/index.ts', () => ({
  storeOf: () => ({
    async readKey() {
      if (!store.answers) throw new Error('no leader');
      return { text: store.text, revision: store.revision };
    },
    async writeKey(_slot, _key, text, revision) {
      if (revision !== store.revision) return false;
      Object.assign(store, { text, revision: revision + 1 });
      return true;
    },
  }),
}));

beforeEach(() => void Object.assign(store, { text: undefined, revision: 0, answers: true }));

const sample = JSON.parse(readFileSync(new URL('../formats/2/record.json', import.meta.url), 'utf8'));
const entry = (host, state = 'serving', since = 1) => ({
  host,
  hostname: host,
  address: '192.0.2.7',
  port: 6443,
  key: 'age1',
  state,
  since,
});
const lineupOf = (epoch, ...replicas) => ({ id: 'one', epoch, replicas });
const first = lineupOf(1, entry('a'), entry('b'), entry('c'));

function replicaOn(host, lineup = first) {
  const cluster = {
    name: sample.name,
    host: { config: { bounds: { gate: 50 } }, log: { info() {} } },
    record: { ...structuredClone(sample), id: 'one', replica: { host, since: 1, lineup } },
    update: (change) => change(cluster.record),
  };
  return new Slot(cluster);
}

const leaveBehind = (slot, epoch, host) =>
  amend(slot, epoch, (replicas) => withState(replicas, host, 'behind'));
const start = (slot) => requireSeat(slot, new AbortController().signal);

test('of two changes that were decided on one epoch, only one is made', async () => {
  const results = await Promise.allSettled([
    leaveBehind(replicaOn('a'), 1, 'b'),
    leaveBehind(replicaOn('b'), 1, 'a'),
  ]);
  expect(results).toMatchObject([{ status: 'fulfilled' }, { reason: { code: 'Fenced' } }]);
  await expect(leaveBehind(replicaOn('c'), 1, 'a')).rejects.toMatchObject({ code: 'Fenced' });
  expect(JSON.parse(store.text).replicas.map(({ state }) => state)).toEqual(['serving', 'behind', 'serving']);
});

test('a replica that was left behind while it was away starts no server', async () => {
  await leaveBehind(replicaOn('a'), 1, 'c');
  await start(replicaOn('b'));
  await expect(start(replicaOn('c'))).rejects.toThrow('has missed a change');
});

test('no replica starts a server while its store cannot say', async () => {
  store.answers = false;
  await expect(start(replicaOn('a'))).rejects.toThrow('too few of its hosts are up');
});

test('a replica that has caught up may start, until it misses another change', async () => {
  const [a, c] = [replicaOn('a'), replicaOn('c')];
  const { epoch } = await leaveBehind(a, 1, 'c');
  c.record.replica.caughtUpWith = epoch;
  await start(c);
  expect(isDiverted(c.record)).toBe(true);
  await leaveBehind(a, epoch, 'c');
  await expect(start(c)).rejects.toThrow('has missed a change');
});

test('restored data gets the present lineup back', async () => {
  const a = replicaOn('a');
  const { epoch } = await leaveBehind(a, 1, 'c');
  store.text = JSON.stringify({ format: 1, ...first });
  await syncLineup(a);
  expect(JSON.parse(store.text).epoch).toBe(epoch);
});

test("an older lineup, and another cluster's, are ignored", () => {
  const a = replicaOn('a', lineupOf(5, entry('a')));
  heed(a.cluster, lineupOf(4, entry('b')));
  heed(a.cluster, { ...lineupOf(6, entry('b')), id: 'other' });
  expect(a.record.replica.lineup.epoch).toBe(5);
});

test('a host that is admitted anew does not use the data of its earlier seat', () => {
  const { record } = replicaOn('a', lineupOf(9, entry('a', 'joining', 9), entry('b')));
  expect([keepsStore(record), mayServe(record), isDiverted(record)]).toEqual([false, false, true]);
});

test('after a rebuild the survivor serves alone, and the others find themselves dropped', () => {
  const [a, b] = [replicaOn('a'), replicaOn('b')];
  a.record.replica = alone(a.record);
  heed(b.cluster, a.record.replica.lineup);
  expect([mayServe(a.record), mayServe(b.record), keepsStore(b.record)]).toEqual([true, false, false]);
});
