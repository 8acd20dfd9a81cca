// @module-tag real

import { rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { call } from '../../shared/bus/call.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { otherSlot } from '../../shared/contract/fields.ts';
import { hostVerbs } from '../../shared/contract/host.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import {
  addNode,
  addRunningPod,
  allReports,
  beginUpload,
  expectOnlySlot,
  startRoll,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { programsOf, standIns } from '../support/programs.ts';

const cluster = 'prod';
const host = 'here';
let baton;

function configure(bounds = {}) {
  baton.configure({
    host,
    programDirs: [baton.layout.path('programs')],
    bounds: { takeover: '1s', switch: '60s', ...bounds },
  });
}

beforeAll(async () => {
  baton = new Installation();
  configure();
  await baton.up();
  await baton.apply({ name: cluster, front: 'passthrough' });
});
afterAll(() => baton?.destroy());

const stage = () => baton.record(cluster).roll?.stage;
const idleSlot = () => otherSlot(baton.record(cluster).activeSlot);
const revive = () => baton.json('up', '--detach', '--no-restart');

async function expectOneReport(report, outcome) {
  expect(report).toMatchObject({ outcome });
  await expect.poll(async () => (await baton.status(cluster)).roll).toBeUndefined();
  expect(await allReports(baton, cluster, report.id)).toEqual([report]);
}

it('a scheduler killed in every phase resumes the roll, reports once, and no client notices', async () => {
  const brake = baton.layout.path('brake');
  writeFileSync(brake, '');
  const real = await programsOf('kubernetes', versions.new);
  onTestFinished(
    standIns(baton.layout.path('programs'), real, {
      'kube-scheduler': `while [ -e ${brake} ]; do sleep 0.1; done`,
    }),
  );
  const removeNode = await addNode(baton, cluster, 'node', versions.old);
  const removePod = await addRunningPod(baton, cluster, 'job', 'node');

  const report = await unnoticed(baton, cluster, async () => {
    baton.signal('tenant-watcher', 'SIGSTOP');
    const roll = startRoll(baton, cluster, { id: 'harried', version: versions.new, watch: '8s' });

    /** Something holds the roll in each phase, so that the kill is known to land there. */
    async function killIn(phase) {
      await roll.reached(`^${phase}`);
      await baton.kill('roll-scheduler');
      // Counted in the stream: the dead scheduler's last events may not have reached this client yet.
      let next = 0;
      for await (const _ of baton.client.events(cluster, 'harried', { range: 'past' })) next++;
      const scheduler = baton.run('service', 'roll-scheduler');
      void scheduler.catch(() => {});
      await expect.poll(() => roll.events[next]).toMatch(new RegExp(`^${phase}`));
    }

    await killIn('waiting');
    baton.signal('tenant-watcher', 'SIGCONT');
    await killIn('checking');
    rmSync(brake);
    await killIn('idling');
    baton.signal('slot-placer', 'SIGSTOP');
    await removePod();
    await killIn('backingUp');
    writeFileSync(brake, '');
    baton.signal('slot-placer', 'SIGCONT');
    await killIn('placing');
    const finishUpload = await beginUpload(baton, cluster);
    baton.signal('front-agent', 'SIGSTOP');
    rmSync(brake);
    await killIn('committing');
    baton.signal('front-agent', 'SIGCONT');
    await killIn('retiring');
    expect(await finishUpload()).toBe(201);
    await killIn('watching');
    return roll.report;
  });

  await expectOneReport(report, 'succeeded');
  expect(report).toMatchObject({ toVersion: versions.new, backup: expect.any(String), blindSeconds: 0 });
  await expectOnlySlot(baton, cluster, 'b');
  await removeNode();
});

it('a slot-placer killed while placing, and again in the handover, finishes the roll', async () => {
  const green = idleSlot();
  const report = await unnoticed(baton, cluster, async () => {
    const roll = startRoll(baton, cluster, { version: versions.new });
    async function crashWhen(reached) {
      await expect.poll(reached, { interval: 10 }).toBeTruthy();
      await baton.kill('slot-placer');
      await revive();
    }
    await crashWhen(() => baton.member(cluster, 'kube-apiserver', green));
    // The upload begins just before the switch, since any apiserver gives a create only 34 s.
    baton.signal('front-agent', 'SIGSTOP');
    await expect.poll(stage, { interval: 10 }).toBe('committed');
    const finishUpload = await beginUpload(baton, cluster);
    baton.signal('front-agent', 'SIGCONT');
    await crashWhen(() => stage() === 'retiring');
    await crashWhen(() => stage() === 'stopping');
    expect(await finishUpload()).toBe(201);
    return roll.report;
  });
  await expectOneReport(report, 'succeeded');
  await expectOnlySlot(baton, cluster, green);
});

it('a paused scheduler loses the roll to another, and its fence opens nothing when it wakes', async () => {
  const green = idleSlot();
  const [first] = baton.processes('roll-scheduler');
  const roll = startRoll(baton, cluster);
  await roll.reached('^placing');
  signalProcess(first, 'SIGSTOP');
  const { fence, roll: hostRoll } = baton.record(cluster);
  const second = baton.run('service', 'roll-scheduler');
  await expect.poll(() => baton.record(cluster).fence).toBeGreaterThan(fence);

  const bus = await Bus.connect(busAddress(baton.layout, 'scheduler', {}), 'test');
  onTestFinished(() => bus.close());
  const target = {
    subject: `${subjects.host(host, 'slot-placer')}.abort`,
    replies: subjects.reply(host),
    who: 'slot-placer',
    onHost: true,
    verb: hostVerbs['slot-placer'].abort,
  };
  const input = { cluster, id: hostRoll.id, fence, failure: { code: 'Timeout', message: 'late' } };
  await expect(call(bus, target, input, { timeoutMs: 30_000, patienceMs: 30_000 })).rejects.toMatchObject({
    code: 'Fenced',
  });
  signalProcess(first, 'SIGCONT');

  await expectOneReport(await roll.report, 'succeeded');
  await expectOnlySlot(baton, cluster, green);
  second.kill('SIGTERM');
  expect((await second).exitCode).toBe(0);
});

/** Lets the host act alone after these bounds, which only a new slot-placer reads. */
async function shorten(bounds) {
  configure(bounds);
  await baton.kill('slot-placer');
  await revive();
}

it('a host finishes a committed roll without NATS, and the roll is reported when NATS is back', async () => {
  await shorten({ finishAlone: '3s' });
  const green = idleSlot();
  baton.signal('front-agent', 'SIGSTOP');
  const roll = startRoll(baton, cluster);
  await unnoticed(baton, cluster, async () => {
    await expect.poll(stage, { interval: 10 }).toBe('committed');
    await baton.kill('nats-server', 'roll-scheduler');
    baton.signal('front-agent', 'SIGCONT');
    await expect.poll(stage).toBeUndefined();
  });
  await expectOnlySlot(baton, cluster, green);
  await revive();
  await expectOneReport(await roll.report, 'succeeded');
});

it('a host that hears no more before the commit removes the new slot by itself', async () => {
  await shorten({ undoAlone: '1s' });
  const roll = startRoll(baton, cluster);
  await untouched(baton, cluster, async () => {
    await expect.poll(stage, { interval: 10 }).toBe('placing');
    await baton.kill('roll-scheduler');
    await expect.poll(stage).toBeUndefined();
  });
  await revive();
  const report = await roll.report;
  await expectOneReport(report, 'aborted');
  expect(report.error).toContain('heard no more from a scheduler');
});

it('a roll that is being undone when the host goes down still ends on the old slot', async () => {
  await shorten({ switch: '2s' });
  const blue = baton.record(cluster).activeSlot;
  const roll = startRoll(baton, cluster);
  await roll.reached('^placing');
  baton.signal('front-agent', 'SIGSTOP');
  await expect.poll(stage, { interval: 10 }).toBe('committed');
  await baton.kill('roll-scheduler');
  // The front moves, and then nobody is left to move it back when the new server dies.
  baton.signal('front-agent', 'SIGCONT');
  const green = baton.record(cluster).slots[otherSlot(blue)].ports.server;
  await expect
    .poll(async () => (await baton.relay.send('status', { route: cluster })).backend)
    .toContain(`:${green}`);
  await baton.kill('front-agent');
  signalProcess(baton.member(cluster, 'kube-apiserver').instance, 'SIGKILL');
  await expect.poll(stage).toBe('undoing');

  await baton.json('down');
  await revive();
  await expectOneReport(await roll.report, 'rolledBack');
  await expectOnlySlot(baton, cluster, blue);
});

it('when NATS comes back empty, the scheduler makes its streams again, and finds the cluster on its host', async () => {
  await baton.kill('nats-server');
  rmSync(baton.layout.path('nats', 'jetstream'), { recursive: true });
  await baton.up();
  await untouched(baton, cluster, async () => {
    await expect.poll(() => baton.client.ask('list', {})).toEqual([cluster]);
    expect(await baton.apply({ name: cluster, version: versions.new })).toMatchObject({ action: 'none' });
    expect(await baton.roll(cluster, { expectVersion: versions.old })).toMatchObject({
      errorCode: 'UnexpectedVersion',
    });
  });
});
