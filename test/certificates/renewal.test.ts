// @module-tag real

import { writeFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { expiryOf } from '../../shared/host/certificates.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { allReports, expectOnlySlot, smallStack, unnoticed } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';

const day = 864e5;
const services = [
  'slot-placer',
  'front-agent',
  'tenant-watcher',
  'host-authority',
  'roll-scheduler',
  'relay',
];

/** Creates a cluster under a clock that is behind, so that its certificates have `leftMs` to live. */
async function agedCluster(spec, leftMs) {
  const baton = new Installation();
  onTestFinished(() => baton.destroy());
  const clock = baton.layout.path('clock.cjs');
  writeFileSync(clock, `const { now } = Date; Date.now = () => now() - ${365 * day - leftMs};`);
  baton.configure({ bounds: { watch: '0s' } });
  await baton.up();
  await baton.kill('slot-placer');
  baton.env.NODE_OPTIONS = `--require=${clock}`;
  await baton.up();
  await baton.apply({ stack: smallStack, ...spec });
  baton.env.NODE_OPTIONS = undefined;
  await baton.kill('slot-placer');
  return baton;
}

const daysLeft = async (baton, cluster) =>
  Math.round((Date.parse((await baton.status(cluster)).certificates.expireAt) - Date.now()) / day);

it.each(['kine', 'etcd'])(
  'on %s, a roll is started for certificates near their expiry, and no client notices',
  async (kind) => {
    const baton = await agedCluster({ name: kind, store: { kind } }, 20 * day);
    await baton.up();
    expect(await daysLeft(baton, kind)).toBe(20);
    const report = await unnoticed(baton, kind, async () => {
      baton.configure({ bounds: { watch: '0s', renewalCheck: '1s' } });
      await baton.kill('roll-scheduler');
      await baton.up();
      for await (const each of baton.client.reports(kind, undefined, { range: 'all' }))
        if (each.action !== 'create') return each;
    });
    expect(report).toMatchObject({
      outcome: 'succeeded',
      requestedBy: 'baton',
      reason: expect.stringContaining('certificates expire at'),
    });
    expect(await daysLeft(baton, kind)).toBe(365);
  },
);

it('in their last week, the renewal goes ahead of a roll that waits for a window', {
  tags: 'ci',
}, async () => {
  const cluster = 'prod';
  const days = [new Date(Date.now() + 4 * day).toUTCString().slice(0, 3)];
  const baton = await agedCluster(
    { name: cluster, windows: [{ days, from: '00:00', to: '01:00', timeZone: 'UTC' }] },
    2 * day,
  );
  await baton.up();
  await baton.client.request(cluster, { id: 'patient', kind: 'cluster' });
  await expect
    .poll(() => baton.status(cluster))
    .toMatchObject({ roll: { id: 'patient', until: expect.any(String) } });

  baton.configure({ bounds: { watch: '0s', renewalCheck: '1s' } });
  await baton.kill('roll-scheduler');
  await baton.up();
  await expect
    .poll(() => allReports(baton, cluster))
    .toMatchObject([{ requestedBy: 'baton', outcome: 'succeeded' }]);
  expect(await daysLeft(baton, cluster)).toBe(365);
  await expect.poll(() => baton.status(cluster)).toMatchObject({ roll: { id: 'patient', phase: 'waiting' } });
});

it('a host that boots after its certificates have expired issues them again', async () => {
  const cluster = 'prod';
  // A cluster of that age is backed up as it boots, by a process that would count as a stray.
  const baton = await agedCluster({ name: cluster, backup: { every: 'never' } }, 25_000);
  const { expireAt } = expiryOf(baton.layout, baton.record(cluster));
  await baton.kill(...services);
  await Promise.all(baton.record(cluster).members.map(({ instance }) => awaitExit(instance, 0)));
  await sleep(25_000);
  expect(Date.parse(expireAt)).toBeLessThan(Date.now());
  await baton.up();
  await expect.poll(() => baton.status(cluster)).toMatchObject({ ready: true });
  expect(await daysLeft(baton, cluster)).toBe(365);
  await expectOnlySlot(baton, cluster, 'a');
});
