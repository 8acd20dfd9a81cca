// @module-tag real
// @module-tag offline

import { readFileSync, rmSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { eventually, unnoticed, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
const baton = new Installation();
baton.upFlags = [];

const supervisorLog = () => readFileSync(baton.layout.serviceLog('supervisor'), 'utf8');
const allAnswer = () =>
  eventually(async () => {
    const answering = (await baton.client.services()).map(({ pid }) => pid).sort();
    expect(answering).toHaveLength(5);
    expect(answering).toEqual(
      baton
        .processes(...serviceNames)
        .map(({ pid }) => pid)
        .sort(),
    );
  });
const routes = async () => (await baton.relay.send('list', {})).map(({ connections, ...route }) => route);

/** Longer than the supervisor takes to start what is dead. */
async function expectToStay(look, expected) {
  await sleep(1000);
  expect(look()).toEqual(expected);
}

afterAll(() => baton.destroy());

describe('under baton up', () => {
  beforeAll(async () => {
    await baton.up();
    await baton.apply({ name: cluster, stack: ['store', 'front', 'server'] });
  });

  it('NATS and every service are started again, no client notices, and a roll works', {
    tags: 'ci',
  }, async () => {
    await unnoticed(baton, cluster, () =>
      untouched(baton, cluster, async () => {
        await baton.kill('nats-server', ...serviceNames);
        await allAnswer();
      }),
    );
    expect((await baton.roll(cluster, { watch: '0s' })).outcome).toBe('succeeded');
  });

  it.each([[['relay']], [['front-agent', 'relay']]])(
    'after the death of %j the same ports lead to the same backends, while NATS cannot start',
    async (victims) => {
      const before = await routes();
      expect(before.map(({ route }) => route)).toContain(cluster);
      const access = baton.layout.path('nats', 'access.json');
      const whole = readFileSync(access);
      writeFileSync(access, '');
      onTestFinished(async () => {
        writeFileSync(access, whole);
        await baton.up();
      });
      await baton.kill('nats-server');
      await baton.kill(...victims);
      await expect.poll(routes).toEqual(before);
      expect((await baton.kube(cluster, '/version')).gitVersion).toBe(versions.old);
      expect(baton.processes('nats-server')).toEqual([]);
    },
  );

  it('a wrong setting is logged and does not hold up the relay, and once it is mended the service starts', async () => {
    baton.configure({ natsReplicas: 'many' });
    await baton.kill('front-agent', 'relay');
    await expect.poll(supervisorLog).toMatch(/front-agent could not be started: .*natsReplicas/);
    await eventually(() => baton.kube(cluster, '/version'));
    baton.configure({});
    await allAnswer();
  });

  it('baton up starts a supervisor that has died, and never a second', async () => {
    await baton.kill('supervisor');
    await baton.up();
    const supervisors = baton.processes('supervisor');
    expect(supervisors).toHaveLength(1);
    await baton.up();
    expect(baton.processes('supervisor')).toEqual(supervisors);
  });

  it('after baton down nothing comes back, and files that a power cut emptied do not stop a boot', async () => {
    await baton.json('down');
    await expectToStay(() => ownProcesses(baton.layout), []);
    for (const name of ['relay.1', 'slot-placer.2'])
      writeFileSync(baton.layout.path('run', `${name}.json`), '');
    await baton.up();
    await eventually(() => baton.kube(cluster, '/version'));
    await baton.json('delete', cluster, '--purge', '--yes');
  });

  it('with --no-restart the dead stay dead, and the scheduler alone keeps every log small', async () => {
    await baton.up();
    await baton.json('up', '--detach', '--no-restart');
    const others = serviceNames.filter((name) => name !== 'roll-scheduler');
    await baton.kill(...others);
    const logs = ['roll-scheduler', 'nats-server', 'relay'].map((name) => baton.layout.serviceLog(name));
    for (const log of logs) truncateSync(log, 16 << 20);
    await expect.poll(() => logs.filter((log) => statSync(log).size >= 16 << 20)).toEqual([]);
    for (const log of logs) expect(statSync(`${log}.1`).size).toBeGreaterThanOrEqual(16 << 20);
    await expectToStay(() => baton.processes('supervisor', ...others), []);
  });

  it('everything starts, is started again and stops, though no log can be written', async () => {
    await baton.json('down');
    for (const name of ['nats-server', 'relay', 'supervisor', ...serviceNames]) {
      rmSync(baton.layout.serviceLog(name));
      symlinkSync('/dev/full', baton.layout.serviceLog(name));
    }
    await baton.up();
    await baton.kill('nats-server', 'relay', 'roll-scheduler');
    await allAnswer();
    await expect.poll(routes).toEqual([]);
    expect(await baton.roll('missing')).toMatchObject({ outcome: 'refused', errorCode: 'UnknownCluster' });
  });

  it('the supervisor ends when its state directory is removed', async () => {
    const running = ownProcesses(baton.layout);
    onTestFinished(() => Promise.all(running.map((each) => awaitExit(each, 0))));
    const [supervisor] = baton.processes('supervisor');
    rmSync(baton.layout.root, { recursive: true });
    await expect.poll(() => isAlive(supervisor)).toBe(false);
  });
});
