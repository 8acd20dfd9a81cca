// @module-tag real

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { eventually } from '../support/cluster.ts';
import { batonPath, Installation } from '../support/installation.ts';
import { Logins, natsVersions, withNats } from '../support/logins.ts';
import { buildLastRelease, whyNoRelease } from '../support/package.ts';
import { cannotRun } from '../support/skips.ts';

async function using(open, use) {
  const opened = await open;
  return use(opened).finally(() => opened.close());
}

const cordons = (bus) => bus.jetStream().views.kv('BATON_HOSTS', { bindOnly: true });

/** Leaves reports, a reader's place among them, and a key. Returns the reports. */
async function fill(address) {
  await using(Bus.connect(address, 'test'), (bus) =>
    eventually(async () => (await cordons(bus)).put('far', '{"format":1,"cordoned":true}')),
  );
  return using(Client.connect(address), async (client) => {
    const reports = [await client.roll('absent', { id: 'r1' }), await client.roll('absent', { id: 'r2' })];
    for await (const { id } of client.unreadReports('mine')) if (id === 'r2') break;
    return reports;
  });
}

/** Also adds a report, whose id is `next`. Returns all of them. */
async function expectWhole(address, reports, next) {
  await using(Bus.connect(address, 'test'), async (bus) => {
    expect((await (await cordons(bus)).get('far')).json()).toMatchObject({ cordoned: true });
    const first = await (await bus.manager()).streams.getMessage('BATON_REQUESTS', { seq: 1 });
    expect(first.json()).toMatchObject({ id: 'r1' });
  });
  return using(Client.connect(address), async (client) => {
    expect(await client.roll('absent', { id: 'r1' })).toEqual(reports[0]);
    const wanted = [...reports, await client.roll('absent', { id: next })];
    const found = [];
    for await (const report of client.reports(undefined, undefined, { range: 'past' })) found.push(report);
    expect(found).toEqual(wanted);
    const unread = client.unreadReports('mine');
    expect((await unread.next()).value).toEqual(reports[1]);
    await unread.return();
    return wanted;
  });
}

const obstacle = whyNoRelease();

describe.skipIf(cannotRun(obstacle))('what a release without accounts stored', () => {
  const dir = mkdtempSync(join(tmpdir(), 'baton-release-'));
  let earlier;
  beforeAll(async () => {
    earlier = await buildLastRelease(dir);
  });
  afterAll(() => rmSync(dir, { recursive: true }));

  function installation() {
    const baton = Object.assign(new Installation(), { program: earlier });
    onTestFinished(() => Object.assign(baton, { program: batonPath }).destroy());
    return { baton, address: () => busAddress(baton.layout, 'scheduler', {}) };
  }

  /** The scheduler's own account is told of no stream but its own. */
  const hasAccounts = (address) =>
    using(Bus.connect(address, 'test'), async (bus) => {
      const names = await (await bus.manager()).streams.names().next();
      return !names.includes('BATON_REPORTS');
    });

  describe.each(natsVersions)('on %s nats-server', (_, version) => {
    it('is whole after baton up, which gives a running NATS its accounts, and also for that release again', async () => {
      const { baton, address } = installation();
      baton.configure(await withNats(version));
      await baton.up();
      let reports = await fill(address());

      baton.program = batonPath;
      await baton.up();
      expect(await hasAccounts(address())).toBe(true);
      reports = await expectWhole(address(), reports, 'r3');
      const servers = baton.processes('nats-server');
      await baton.up();
      expect(baton.processes('nats-server')).toEqual(servers);
      expect((await baton.run('doctor')).stdout).toMatch(/^ok +jetstream/m);

      for (const [program, next] of [
        [earlier, 'r4'],
        [batonPath, 'r5'],
      ]) {
        await baton.json('down');
        await Object.assign(baton, { program }).up();
        reports = await expectWhole(address(), reports, next);
      }
    });

    it('is whole with a new config from baton nats-config, and the scheduler refuses to start until it has been moved', async () => {
      const logins = await Logins.write(version, { program: earlier });
      onTestFinished(() => logins.destroy());
      await logins.startServer();
      const scheduler = logins.startService('scheduler', 'roll-scheduler');
      const reports = await fill(logins.address('scheduler'));
      scheduler.kill('SIGTERM');
      await scheduler;
      await logins.stopServer();

      await logins.rewrite();
      await logins.startServer();
      expect(await logins.startService('scheduler', 'roll-scheduler')).toMatchObject({
        exitCode: 2,
        stderr: expect.stringContaining('run `sh move-streams.sh`'),
      });
      await logins.stopServer();

      for (const _ of ['once', 'again']) await execa('sh', ['move-streams.sh'], { cwd: logins.serverDir });
      await logins.startServer();
      logins.startService('scheduler', 'roll-scheduler');
      expect(await hasAccounts(logins.address('scheduler'))).toBe(true);
      await expectWhole(logins.address('scheduler'), reports, 'r3');
    });
  });

  it('is whole after baton host upgrade, and after baton host rollback', async () => {
    const { baton, address } = installation();
    await baton.json('host', 'install', '--runner', 'process', '--account', userInfo().username);
    let reports = await fill(address());
    baton.program = batonPath;
    await baton.json('host', 'upgrade');
    expect(await hasAccounts(address())).toBe(true);
    reports = await expectWhole(address(), reports, 'r3');

    await baton.json('host', 'rollback');
    // That release's supervisor writes that release's config.
    await baton.kill('nats-server');
    await eventually(async () => expect(await hasAccounts(address())).toBe(false));
    await expectWhole(address(), reports, 'r4');
  });
});
