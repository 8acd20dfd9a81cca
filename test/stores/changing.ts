// What the tests of a change of store share.

import { expect } from 'vitest';
import { Load } from '../../shared/kube/load/load.ts';
import { eventually, expectNoHarm, expectOnlySlot, lightMix, notes } from '../support/cluster.ts';
import { fromNow, openWatch } from '../support/watches.ts';

export const cluster = 'prod';
export const events = '/api/v1/namespaces/default/events';

/** Applies a file, and returns its roll's report, whatever the outcome. */
export async function applyStore(baton, spec, store, onEvent = () => {}) {
  const id = `store-${Date.now()}`;
  const file = { distribution: 'kubernetes', bindAddress: '127.0.0.1', ...spec, store };
  const input = { id, dryRun: false, allowDowngrade: false, repair: false };
  await baton.client.ask('apply', {
    ...input,
    spec: { version: baton.record(cluster).slots.a.spec.version, ...file },
  });
  return baton.client.follow(cluster, id, onEvent);
}

export async function identitiesIn(baton) {
  const { items } = await baton.kube(cluster, notes, { timeoutMs: 30_000 });
  return items.map(({ metadata: { name, uid, resourceVersion } }) => `${name} ${uid} ${resourceVersion}`);
}

/** An Event has a lease, which the server uses again for the next. */
export const addEvent = (baton) =>
  baton.kube(cluster, events, {
    method: 'POST',
    body: { metadata: { generateName: 'event-' }, involvedObject: { namespace: 'default' } },
  });

/** Changes the store under clients that never retry. None of them may notice, not even by having to list again. */
export async function changeUnnoticed(baton, spec, store) {
  const [before, slot] = [await identitiesIn(baton), baton.record(cluster).activeSlot];
  const watch = await openWatch(baton.endpoint(cluster), await fromNow(baton, cluster, notes));
  const load = await Load.start(baton.endpoint(cluster), lightMix);
  const added = [];
  let report;
  try {
    const changing = applyStore(baton, spec, store).then((ended) => (report = ended));
    while (!report) {
      added.push((await addEvent(baton)).metadata.name);
      await Promise.race([changing, new Promise((resolve) => setTimeout(resolve, 100))]);
    }
    const counts = await load.finish();
    expect(report).toMatchObject({
      outcome: 'succeeded',
      legs: [{ bridged: true }, { toStore: report.toStore }],
    });
    expectNoHarm(counts);
    expect(counts.relists).toBe(0);
  } finally {
    load.abandon();
  }
  expect(await identitiesIn(baton)).toEqual(before);
  const listed = (await baton.kube(cluster, events)).items.map(({ metadata }) => metadata.name);
  expect(listed).toEqual(expect.arrayContaining(added));
  const { metadata } = await baton.kube(cluster, notes, {
    method: 'POST',
    body: { metadata: { generateName: 'after-' } },
  });
  await expect.poll(() => watch.names()).toEqual([`ADDED ${metadata.name}`]);
  await expectOneStore(baton, slot);
  return report;
}

/** Nothing of a change is left: no journal, no bridge and no second store. */
export async function expectOneStore(baton, slot = baton.record(cluster).activeSlot) {
  const record = baton.record(cluster);
  expect(record.storeChange).toBeUndefined();
  expect(record.members.filter(({ name }) => /^(next|former)-|bridge/.test(name))).toEqual([]);
  await expect.poll(async () => (await baton.status(cluster)).message).toBe(`slot ${slot} is serving`);
  // The backup that follows a change has a process of its own.
  await eventually(() => expectOnlySlot(baton, cluster, slot));
}

/** Waits for the roll that follows a change which has failed. */
export async function awaitUnbridged(baton, { followedBy }) {
  expect(await baton.client.follow(cluster, followedBy, () => {})).toMatchObject({ outcome: 'succeeded' });
  await expectOneStore(baton);
}
