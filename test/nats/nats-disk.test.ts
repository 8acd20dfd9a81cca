// @module-tag real
// @module-tag chaos

import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { keeperOf } from '../../shared/bus/accounts.ts';
import { Client } from '../../shared/client/client.ts';
import { streams } from '../../shared/contract/subjects.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { sleep } from '../../shared/system/time.ts';
import { eventually } from '../support/cluster.ts';
import { whyNoMounts } from '../support/host/requirements.ts';
import { Installation } from '../support/installation.ts';
import { natsVersions, withNats } from '../support/logins.ts';
import { startNats } from '../support/nats.ts';
import { cannotRun } from '../support/skips.ts';

/** More than the rest of a file's last page. */
const reason = 'x'.repeat(5000);

/** An installation with a small disk at `dir`. */
function withDisk(dir) {
  const baton = Object.assign(new Installation(), { upFlags: [] });
  const disk = baton.layout.path(dir);
  mkdirSync(disk);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=16m,mode=700', 'tmpfs', disk]);
  onTestFinished(async () => {
    await baton.json('down');
    execFileSync('umount', ['--lazy', disk]);
    await baton.destroy();
  });
  const filler = join(disk, 'filler');
  const fill = () => expect(() => writeFileSync(filler, Buffer.alloc(16 << 20))).toThrow('ENOSPC');
  return { baton, disk, fill, free: () => rmSync(filler) };
}

const overflow = (client) => client.request('absent', { id: 'lost', kind: 'cluster', reason });
const doctorOn = async (baton) =>
  JSON.parse((await baton.run('doctor', '--json')).stdout).find(({ check }) => check === 'jetstream');

async function expectRolls(baton, before) {
  const report = async () =>
    JSON.parse((await baton.run('roll', 'absent', '--id', 'after', '--json')).stdout);
  await expect.poll(report, { timeout: 45_000 }).toMatchObject({ errorCode: 'UnknownCluster' });
  expect(await baton.client.findReport('absent', before.id)).toEqual(before);
  await overflow(baton.client);
  expect(await doctorOn(baton)).toMatchObject({ status: 'ok' });
}

describe.skipIf(cannotRun(whyNoMounts))("NATS's disk is full once", () => {
  describe.each(natsVersions)('with %s nats-server', (_, version) => {
    it("commands name the cause, and Baton's own NATS stores again when there is room", async () => {
      const { baton, fill, free } = withDisk('nats');
      baton.configure(await withNats(version));
      await baton.up();
      const before = await baton.roll('absent');
      fill();
      await expect(overflow(baton.client)).rejects.toMatchObject({
        code: 'JetStreamFailed',
        message: expect.stringMatching(/JetStream.*no space left on device/),
      });
      expect(await doctorOn(baton)).toMatchObject({ status: 'problem' });
      free();
      await expectRolls(baton, before);
    });

    it('a NATS that started on the full disk stores again too', async () => {
      const { baton, fill, free } = withDisk('nats');
      baton.configure(await withNats(version));
      await baton.up();
      const before = await baton.roll('absent');
      fill();
      await baton.kill('nats-server');
      await sleep(5000);
      free();
      await expectRolls(baton, before);
    });
  });

  it('a JetStream that has shut itself off, since it could not make a file, is named and replaced', async () => {
    const { baton, disk } = withDisk('nats');
    await baton.up();
    const before = await baton.roll('absent');
    const blocks = join(disk, 'jetstream', keeperOf(streams.requests), 'streams', streams.requests, 'msgs');
    execFileSync('chattr', ['+i', blocks]);
    const untilNextBlock = async () => {
      for (;;)
        await baton.client.request('absent', { id: 'big', kind: 'cluster', reason: reason.repeat(150) });
    };
    await expect(untilNextBlock()).rejects.toThrow(/JetStream has stopped storing.*not enabled/);
    execFileSync('chattr', ['-i', blocks]);
    await expectRolls(baton, before);
  });

  it('whoever waits for a report is told why it does not come, and then gets it', async () => {
    const { baton, fill, free } = withDisk('nats');
    await baton.up();
    await baton.roll('absent');
    await baton.json('down');
    await baton.json('up', '--detach', '--no-restart');
    await eventually(() => baton.client.ask('list', {}));
    baton.signal('roll-scheduler', 'SIGSTOP');
    await baton.client.request('absent', { id: 'late', kind: 'cluster', reason, requestedBy: reason });
    fill();
    await overflow(baton.client).catch(() => {});
    baton.signal('roll-scheduler', 'SIGCONT');
    const reasons = [];
    const report = baton.client.follow('absent', 'late', (event) => reasons.push(event.reason));
    await expect.poll(() => reasons.join(), { timeout: 30_000 }).toContain('no space left on device');
    free();
    await baton.json('up', '--detach');
    expect(await report).toMatchObject({ id: 'late', outcome: 'refused' });
  });

  it('with a NATS that keeps its health to itself, commands name JetStream, and doctor says what it cannot tell', async () => {
    const { baton, disk, fill, free } = withDisk('theirs');
    const port = await findFreePort();
    onTestFinished(await startNats(disk, port, { jetstream: { store_dir: 'data' } }));
    baton.env.NATS_URL = `nats://127.0.0.1:${port}`;
    void baton.run('service', 'roll-scheduler');
    const client = await Client.connect({ url: baton.env.NATS_URL });
    onTestFinished(() => client.close());
    await eventually(() => client.roll('absent'));
    fill();
    await overflow(client).catch(() => {});
    free();
    expect(await baton.refusal('roll', 'absent')).toMatch(/its JetStream does not, as happens once its disk/);
    expect(await doctorOn(baton)).toMatchObject({ status: 'warning' });
  });
});
