// @module-tag real

// Clusters, backups and installs that the last release made, in the hands of this one.

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Client } from '../../shared/client/client.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { argumentsOf } from '../../shared/system/procfs.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { writeFile } from '../support/basics.ts';
import {
  addNotes,
  eventually,
  notesIn,
  smallStack,
  startRoll,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { batonPath, Installation, versions } from '../support/installation.ts';
import { anotherRelease, buildLastRelease, whyNoRelease } from '../support/package.ts';
import { cannotRun } from '../support/skips.ts';

const cluster = 'prod';
const succeeded = { outcome: 'succeeded' };

describe.skipIf(cannotRun(whyNoRelease()))('the last release', { timeout: 600_000 }, () => {
  const dir = mkdtempSync(join(tmpdir(), 'baton-release-'));
  let last;
  beforeAll(async () => {
    last = await buildLastRelease(dir);
  });
  afterAll(() => rmSync(dir, { recursive: true }));

  function installation() {
    const baton = Object.assign(new Installation(), { program: last });
    baton.configure({ bounds: { watch: '0s' } });
    onTestFinished(() => Object.assign(baton, { program: batonPath }).destroy());
    return baton;
  }

  const formatOf = (path) => JSON.parse(readFileSync(path, 'utf8')).format;
  const emulationOf = (baton, name) =>
    argumentsOf(baton.member(cluster, name).instance.pid).filter((flag) => flag.includes('emulated-version'));

  async function restart(baton, name) {
    const { instance } = baton.member(cluster, name);
    await awaitExit(instance, 0);
    await eventually(() => {
      const member = baton.member(cluster, name);
      expect([member.ready, member.instance.pid === instance.pid]).toEqual([true, false]);
    });
  }

  /** Runs `work` while the scheduler is `program`'s, whatever release the host's services are of. */
  async function withSchedulerOf(baton, program, work) {
    await baton.kill('roll-scheduler');
    baton.program = program;
    const scheduler = baton.run('service', 'roll-scheduler');
    await eventually(() => baton.client.ask('list', {}));
    await work().finally(() => scheduler.kill());
    await scheduler;
  }

  it('leaves a cluster that this release rolls back, rolls and restores, and their services refuse each other by name', {
    tags: 'ci',
  }, async () => {
    const baton = installation();
    await baton.up();
    await baton.apply({ name: cluster, stack: smallStack });
    await addNotes(baton, cluster, 'kept');
    const backup = await baton.json('backup', cluster);
    expect(await baton.roll(cluster, { version: versions.new, reversible: true })).toMatchObject(succeeded);
    const { host } = await baton.status(cluster);
    // This gives NATS the new release's config, and leaves the services that run.
    await Object.assign(baton, { program: batonPath }).up();

    await unnoticed(baton, cluster, async () => {
      await withSchedulerOf(baton, batonPath, async () => {
        const words = `on host ${host} speaks protocol 1 and its caller speaks protocol 2`;
        expect((await baton.run('hosts')).stdout).toContain(words);
        expect((await baton.run('status')).stdout).toContain(words);
        expect(await baton.refusal('backup', cluster)).toContain(`slot-placer ${words}`);
        expect(await baton.refusal('apply', '-f', baton.file({ name: 'other' }))).toContain(words);
        expect(await baton.refusal('hosts', 'forget', host)).toContain('answers');
        const limits = { timeoutMs: 5000, patienceMs: 0, onNote() {} };
        await expect(
          callLocally(baton.layout, ['slot-placer', 'takeBackup'], { cluster }, limits),
        ).rejects.toThrow('slot-placer on this host speaks protocol 1');
      });
      await untouched(baton, cluster, async () => {
        await baton.kill('slot-placer', 'front-agent', 'tenant-watcher', 'host-authority');
        await baton.up();
      });
      await withSchedulerOf(baton, last, async () => {
        expect(await baton.refusal('backup', cluster)).toContain(
          `slot-placer on host ${host} speaks protocol 2 and its caller speaks protocol 1`,
        );
      });
      baton.program = batonPath;
      await baton.up();
    });
    const backups = await baton.json('backups', cluster);
    expect(backups.filter(({ cause }) => cause === 'manual')).toHaveLength(1);

    expect(await baton.client.ask('get', { cluster })).not.toHaveProperty('args');
    await restart(baton, 'kube-apiserver');
    expect(emulationOf(baton, 'kube-apiserver')).toEqual(['--emulated-version=1.33']);
    expect(formatOf(baton.layout.record(cluster))).toBe(2);
    await eventually(() => addNotes(baton, cluster, 'later'));
    await unnoticed(baton, cluster, async () => {
      expect(await baton.json('rollback', cluster)).toMatchObject({ ...succeeded, toVersion: versions.old });
      expect(emulationOf(baton, 'kube-apiserver')).toEqual([]);
      expect(await baton.roll(cluster, { version: versions.new })).toMatchObject(succeeded);
    });
    expect(await baton.json('restore', cluster, '--from', backup.name, '--yes')).toMatchObject(succeeded);
    expect(await notesIn(baton, cluster)).toEqual(['kept']);
    expect((await baton.kube(cluster, '/version')).gitVersion).toBe(versions.old);
  });

  it('runs again after a failed baton host upgrade, and after a baton host rollback, with no failed request', async () => {
    const baton = installation();
    const file = {
      name: cluster,
      stack: [...smallStack, 'scheduler'],
      front: 'terminate',
      store: { kind: 'kine' },
    };
    await baton.json('host', 'install', '--runner', 'process', '--account', userInfo().username);
    baton.client = await Client.connect(busAddress(baton.layout, 'operator', {}));
    await baton.apply(file);
    const { current } = (await baton.json('host', 'status')).release;

    // The new relay is the last thing to be checked. This one fails when the test says so.
    const [begun, fail] = [baton.layout.path('begun'), baton.layout.path('fail')];
    const relay = `{
      const fs = await import('node:fs');
      fs.writeFileSync(${JSON.stringify(begun)}, '');
      while (!fs.existsSync(${JSON.stringify(fail)})) await new Promise((go) => setTimeout(go, 50));
      process.exit(7);
    }`;
    let backup;
    await unnoticed(baton, cluster, async () => {
      baton.program = anotherRelease(baton.layout.path('packages', 'bad'), '8.0.0', { relay });
      const upgrade = baton.refusal('host', 'upgrade');
      await eventually(() => readFileSync(begun));
      const waiting = startRoll(baton, cluster, { id: 'during-check' });
      await restart(baton, 'kube-scheduler');
      writeFile(fail, '');
      expect(await upgrade).toMatch(/exited with 7.*was undone/s);
      expect([baton.layout.record(cluster), baton.layout.recordCopy(cluster)].map(formatOf)).toEqual([1, 1]);
      expect(await waiting.report).toMatchObject(succeeded);

      baton.program = batonPath;
      await untouched(baton, cluster, () => baton.json('host', 'upgrade'));
      expect(await baton.roll(cluster, { version: versions.new, reversible: true })).toMatchObject(succeeded);

      const day = new Date(Date.now() + 3 * 864e5).toUTCString().slice(0, 3);
      const windows = [{ days: [day], from: '02:00', to: '03:00', timeZone: 'UTC' }];
      await baton.apply({ ...file, version: versions.new, windows, backup: { every: 'never' } });
      expect(await baton.refusal('host', 'rollback')).toMatch(/nothing was changed.*without it.*every/s);
      await baton.apply({ ...file, version: versions.new, windows });
      const queued = startRoll(baton, cluster, { id: 'queued' });
      await queued.reached('^waiting');
      expect(await baton.refusal('host', 'rollback')).toContain('cannot read operation queued of prod');
      await baton.run('abort', cluster);
      await queued.report;

      await addNotes(baton, cluster, 'kept');
      backup = await baton.json('backup', cluster);
      expect((await baton.json('host', 'rollback')).release.current).toBe(current);
      baton.program = last;
      expect(await baton.roll(cluster, { now: true })).toMatchObject(succeeded);
    });
    expect(emulationOf(baton, 'kube-scheduler')).toEqual(['--emulated-version=1.33']);
    await addNotes(baton, cluster, 'lost');
    expect(await baton.json('restore', cluster, '--from', backup.name, '--yes')).toMatchObject(succeeded);
    expect(await notesIn(baton, cluster)).toEqual(['kept']);
  });
});
