// @module-tag real

import { existsSync } from 'node:fs';
import { CoreV1Api, KubeConfig } from '@kubernetes/client-node';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { otherSlot } from '../../shared/contract/fields.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import {
  addNode,
  addRunningPod,
  expectOnlySlot,
  smallStack,
  startRoll,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
const spec = { name: cluster, store: { kind: 'kine' }, stack: smallStack };
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watchLag: '4s', watch: '0s', undoAlone: '20s' } });
  await baton.apply(spec);
});
afterAll(() => baton?.destroy());

const active = () => baton.record(cluster).activeSlot;
const green = (name) => baton.member(cluster, name, otherSlot(active())).instance;

describe('a paused roll', () => {
  async function pause(fields) {
    const roll = startRoll(baton, cluster, { pause: true, ...fields });
    await roll.reached('^paused');
    return roll;
  }

  it('has a kubeconfig for the new slot, outlives its scheduler, and goes on at a promote, unnoticed', {
    tags: 'ci',
  }, async () => {
    const report = await unnoticed(baton, cluster, async () => {
      const { previewKubeconfig, until } = await baton.json('roll', cluster, '--pause');
      const { slots } = baton.record(cluster);
      const config = new KubeConfig();
      config.loadFromFile(previewKubeconfig);
      expect(config.getCurrentCluster().server).toBe(`https://127.0.0.1:${slots.b.ports.server}`);
      expect((await config.makeApiClient(CoreV1Api).listNamespace()).items).not.toEqual([]);
      expect((await baton.run('kubeconfig', cluster, '--preview')).stdout).toContain(
        `:${slots.b.ports.server}`,
      );

      await baton.kill('roll-scheduler');
      await baton.up();
      expect(await baton.status(cluster)).toMatchObject({
        activeSlot: 'a',
        roll: { phase: 'paused', until },
      });
      return baton.json('promote', cluster);
    });
    expect(report).toMatchObject({ outcome: 'succeeded', pausedForSeconds: expect.any(Number) });
    expect(existsSync(baton.layout.previewKubeconfig(cluster))).toBe(false);
    await expectOnlySlot(baton, cluster, 'b');
  });

  it('goes back at an abort, and one that is queued behind it can be cancelled first', () =>
    untouched(baton, cluster, async () => {
      const roll = await pause();
      const queued = startRoll(baton, cluster, { id: 'behind' });
      await queued.reached('queued behind');
      await expect.poll(async () => (await baton.status(cluster)).queued).toEqual(['behind']);
      expect(await baton.json('cancel', cluster, '--id', 'behind')).toMatchObject({
        outcome: 'refused',
        errorCode: 'Cancelled',
      });
      expect((await baton.status(cluster)).roll.phase).toBe('paused');
      expect(await baton.json('abort', cluster)).toEqual(await roll.report);
      expect(await roll.report).toMatchObject({ outcome: 'aborted', errorCode: 'Cancelled' });
    }));

  it('is not given up for a rollback or a restore that is refused', async () => {
    const roll = await pause();
    expect(await baton.refusal('rollback', cluster)).toContain('has nothing to return to');
    expect(await baton.refusal('restore', cluster, '--yes', '--from', '20200101T000000.000Z')).toContain(
      'there is no backup',
    );
    expect((await baton.status(cluster)).roll.phase).toBe('paused');
    expect(await baton.json('abort', cluster)).toEqual(await roll.report);
  });

  it('goes back by itself at its bound', async () => {
    expect(
      await untouched(baton, cluster, () => baton.roll(cluster, { pause: true, pauseBound: '1s' })),
    ).toMatchObject({
      outcome: 'aborted',
      error: 'nobody promoted the roll within 1s (limited by --pause-bound)',
    });
  });

  it('goes back if the new slot dies', async () => {
    const roll = await pause();
    await awaitExit(green('kube-apiserver'), 0);
    expect(await roll.report).toMatchObject({ outcome: 'aborted', errorCode: 'MemberExited' });
  });

  it("goes back if the old slot's watches fall behind", async () => {
    const roll = await pause();
    const { instance } = baton.member(cluster, 'kine');
    signalProcess(instance, 'SIGSTOP');
    const report = await roll.report.finally(() => signalProcess(instance, 'SIGCONT'));
    expect(report).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining("the old slot's watches fell"),
    });
    await expectOnlySlot(baton, cluster, 'b');
  });
});

it('with no roll there is nothing to promote or abort', async () => {
  for (const verb of ['promote', 'abort'])
    expect(await baton.refusal(verb, cluster)).toContain('prod has no roll');
});

describe('outside its maintenance window', () => {
  const hour = 3.6e6;
  const opensAt = Math.ceil(Date.now() / hour) * hour + 5 * hour;
  // That zone has no summer time, and is 5:30 ahead.
  const clock = (at) => new Date(at + 5.5 * hour).toISOString().slice(11, 16);
  const windows = [{ from: clock(opensAt), to: clock(opensAt + hour), timeZone: 'Asia/Kolkata' }];

  beforeEach(() => untouched(baton, cluster, () => baton.apply({ ...spec, windows })));

  it('a roll waits, says until when, and can be cancelled', async () => {
    const roll = startRoll(baton, cluster, {});
    await roll.reached(`^waiting: outside the maintenance windows, until ${new Date(opensAt).toISOString()}`);
    expect((await baton.status(cluster)).roll).toMatchObject({
      phase: 'waiting',
      until: new Date(opensAt).toISOString(),
    });
    expect(await baton.json('cancel', cluster)).toMatchObject({ outcome: 'refused', errorCode: 'Cancelled' });
  });

  it('a roll starts when a window opens', async () => {
    const roll = startRoll(baton, cluster, {});
    await roll.reached('outside the maintenance windows');
    await baton.apply({ ...spec, windows: [{ from: '00:00', to: '24:00', timeZone: 'UTC' }] });
    expect(await roll.report).toMatchObject({ outcome: 'succeeded' });
    expect(await roll.report).not.toHaveProperty('skipped');
  });

  it('--now waits neither for it nor for pods, and the report says so', async () => {
    await addNode(baton, cluster, 'worker', versions.old);
    await baton.kube(cluster, '/api/v1/namespaces/default/serviceaccounts', {
      method: 'POST',
      body: { metadata: { name: 'default' } },
    });
    await addRunningPod(baton, cluster, 'job', 'worker');
    expect(await baton.json('roll', cluster, '--now')).toMatchObject({
      outcome: 'succeeded',
      skipped: ['window', 'idleWait'],
    });
  });

  it('a window that never opens is refused', async () => {
    const file = baton.file({ ...spec, windows: [{ from: '02:00', to: '02:00', timeZone: 'UTC' }] });
    expect(await baton.refusal('apply', '-f', file)).toContain('the window never opens');
    expect((await baton.json('get', cluster)).windows).toEqual(windows);
  });
});
