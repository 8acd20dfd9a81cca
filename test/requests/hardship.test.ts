// @module-tag real
// @module-tag offline

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { execaCommand } from 'execa';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { streams, subjects } from '../../shared/contract/subjects.ts';
import { encodeStored } from '../../shared/system/stored.ts';
import { allReports, unnoticed, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
let baton;

beforeAll(async () => {
  baton = await Installation.start();
  await baton.apply({ name: cluster });
});
afterAll(() => baton?.destroy());

/** It reaches the host, and starts nothing. */
const harmless = { expectVersion: versions.new };

it('a damaged record is left as it is while its cluster serves on, and the error says how to restore it', async () => {
  const path = baton.layout.record(cluster);
  const damaged = readFileSync(path, 'utf8').slice(0, 200);

  await untouched(baton, cluster, () =>
    unnoticed(baton, cluster, async () => {
      writeFileSync(path, damaged);
      // slot-placer still has the record in its memory, and a repair goes straight to it.
      const { errorCode, error } = await baton.roll(cluster, { repair: true });
      expect([errorCode, error]).toEqual(['DamagedState', expect.stringContaining(`${path} cannot be read`)]);

      await baton.kill('slot-placer', 'front-agent');
      await baton.up();
      expect(await baton.roll(cluster)).toMatchObject({ outcome: 'refused', errorCode, error });
      for (const command of [
        ['apply', '-f', baton.file({ name: cluster })],
        ['delete', cluster, '--purge', '--yes'],
      ]) {
        expect(await baton.run(...command)).toMatchObject({
          exitCode: 1,
          stderr: expect.stringContaining(error),
        });
      }
      expect(readFileSync(path, 'utf8')).toBe(damaged);

      await execaCommand(/cp .*/.exec(error)[0]);
      expect(await baton.roll(cluster, harmless)).toMatchObject({ errorCode: 'UnexpectedVersion' });
    }),
  );
});

it('a roll that needs a backup is refused when there are a hundred, and none is deleted', async () => {
  const backups = Array.from({ length: 100 }, (_, index) =>
    baton.layout.cluster(cluster, 'backups', `20300101T000000.${100 + index}Z`),
  );
  for (const each of backups) mkdirSync(each, { recursive: true });
  const report = await untouched(baton, cluster, () => baton.roll(cluster, { version: versions.new }));
  expect(report).toMatchObject({
    outcome: 'refused',
    errorCode: 'BackupFailed',
    error: expect.stringContaining('holds 100 backups'),
  });
  expect(backups.filter(existsSync)).toEqual(backups);
});

it('a full queue refuses a roll and takes a repair', async () => {
  const bus = await Bus.connect(busAddress(baton.layout, 'scheduler', {}), 'test');
  const queues = await bus.jetStream().views.kv('BATON_QUEUES');
  const entries = async () => (await queues.get(cluster)).json().entries;
  baton.signal('tenant-watcher', 'SIGSTOP');
  const first = baton.roll(cluster, harmless);
  await expect.poll(entries).toHaveLength(1);
  // Filling it by requests would take a minute, and as long again to empty it.
  const filler = Array.from({ length: 999 }, (_, index) => ({ id: `filler-${index}`, repair: false }));
  const setQueue = (list) => queues.put(cluster, encodeStored({ entries: list }));
  await setQueue([...(await entries()), ...filler]);

  expect(await baton.roll(cluster)).toMatchObject({
    errorCode: 'Busy',
    error: 'prod already has 1000 rolls queued',
  });
  expect(await baton.roll(cluster, { ...harmless, repair: true })).toMatchObject({
    errorCode: 'UnexpectedVersion',
  });

  await expect.poll(entries).toHaveLength(1000);
  await setQueue((await entries()).slice(0, 2));
  baton.signal('tenant-watcher', 'SIGCONT');
  await first;
  expect(await baton.client.follow(cluster, 'filler-0', () => {})).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining("NATS has lost this roll's state"),
  });
  await bus.close();
});

it('good requests go past 10,000 bad ones for other clusters, in their own order', async () => {
  const bus = await Bus.connect(busAddress(baton.layout, 'operator', {}), 'test');
  const stored = async (stream) => (await (await bus.manager()).streams.info(stream)).state.messages;
  const [requests, reports] = [await stored(streams.requests), await stored(streams.reports)];
  const bad = ['{', '{"id":"ID","kind":"nonsense"}', '{"id":"ID","kind":"cluster"}', '['.repeat(5000)];

  baton.signal('roll-scheduler', 'SIGSTOP');
  for (let index = 0; index < 10_000; index++)
    bus.nats.publish(subjects.request(`other-${index % 7}`), bad[index % 4].replace('ID', `bad-${index}`));
  await expect.poll(() => stored(streams.requests)).toBe(requests + 10_000);
  const ids = ['first', 'second', 'third'];
  for (const id of ids) await baton.client.request(cluster, { id, kind: 'cluster', ...harmless });
  baton.signal('roll-scheduler', 'SIGCONT');

  expect(await baton.client.follow(cluster, 'third', () => {})).toMatchObject({
    errorCode: 'UnexpectedVersion',
  });
  // In stream order, they would have been the last three.
  expect((await stored(streams.reports)) - reports).toBeLessThan(10_000);
  await expect
    .poll(() => stored(streams.reports), { timeout: 280_000, interval: 500 })
    .toBe(reports + 10_003);
  expect((await allReports(baton, cluster)).slice(-3).map(({ id }) => id)).toEqual(ids);
  await bus.close();
});
