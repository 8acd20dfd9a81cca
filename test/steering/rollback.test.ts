// @module-tag real

import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { standardMix } from '../../shared/kube/load/load.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import {
  addDeadWebhook,
  addNode,
  addNotes,
  expectOnlySlot,
  notes,
  notesIn,
  patchStatus,
  smallStack,
  startRoll,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
});
afterAll(() => baton?.destroy());

describe.each(['kine', 'etcd'])('a reversible minor upgrade on %s', (cluster) => {
  const claims = () =>
    baton.kube(cluster, '/apis/resource.k8s.io/v1/resourceclaims').then(
      () => 200,
      ({ status }) => status,
    );

  beforeAll(() => baton.apply({ name: cluster, store: { kind: cluster }, reversible: cluster === 'etcd' }));
  afterAll(() => baton.json('delete', cluster, '--purge', '--yes'));
  const upgrade = () =>
    baton.json('roll', cluster, '--to', versions.new, ...(cluster === 'kine' ? ['--reversible'] : []));

  it('is rolled back with no failed request and no lost write', async () => {
    await unnoticed(
      baton,
      cluster,
      async () => {
        expect(await upgrade()).toMatchObject({ outcome: 'succeeded', emulates: '1.33' });
        expect(await baton.status(cluster)).toMatchObject({
          version: versions.new,
          emulates: '1.33',
          previousVersion: versions.old,
        });
        expect(await claims()).toBe(404);
        expect(await baton.json('rollback', cluster)).toMatchObject({
          outcome: 'succeeded',
          action: 'rollback',
          toVersion: versions.old,
        });
      },
      standardMix,
    );
    await expectOnlySlot(baton, cluster, 'a');
    expect(await baton.refusal('rollback', cluster)).toContain('has nothing to return to');
  });

  it('is ended by finalize, after which the old minor is refused, naming the backup', async () => {
    expect(await baton.refusal('finalize', cluster)).toContain('nothing to finalize');
    await upgrade();
    const report = await unnoticed(baton, cluster, () => baton.json('finalize', cluster));
    expect(report).toMatchObject({ outcome: 'succeeded', action: 'finalize', backup: expect.any(String) });
    expect(await claims()).toBe(200);
    expect(await baton.status(cluster)).not.toHaveProperty('emulates');
    for (const fields of [{ rollback: true }, { version: versions.old }])
      expect(await untouched(baton, cluster, () => baton.roll(cluster, fields))).toMatchObject({
        outcome: 'refused',
        errorCode: 'VersionSkew',
        error: expect.stringContaining(report.backup),
      });
  });
});

describe('after a change of settings', () => {
  const cluster = 'prod';
  const spec = { name: cluster, stack: smallStack };
  const flag = '--max-requests-inflight=321';
  const hasFlag = () => baton.member(cluster, 'kube-apiserver').args.includes(flag);
  const change = () => baton.apply({ ...spec, args: { apiserver: [flag] } });

  beforeAll(() => baton.apply(spec));

  it('a rollback goes ahead of a roll that waits for its window, and a roll that changed nothing is passed over', async () => {
    await change();
    await baton.roll(cluster);
    const day = new Date(Date.now() + 3 * 864e5).toUTCString().slice(0, 3);
    await baton.apply({
      ...spec,
      args: { apiserver: [flag] },
      windows: [{ days: [day], from: '00:00', to: '01:00', timeZone: 'UTC' }],
    });
    const waiting = startRoll(baton, cluster, {});
    await waiting.reached('outside the maintenance windows');
    expect(hasFlag()).toBe(true);
    expect(await unnoticed(baton, cluster, () => baton.json('rollback', cluster))).toMatchObject({
      outcome: 'succeeded',
    });
    expect(hasFlag()).toBe(false);
    expect(await baton.json('cancel', cluster)).toEqual(await waiting.report);
    await baton.apply(spec);
  });

  it('a cluster that hangs is rolled back on its host while NATS is down', async () => {
    await change();
    await addNotes(baton, cluster, 'kept');
    signalProcess(baton.member(cluster, 'kube-apiserver').instance, 'SIGSTOP');
    await baton.kill('nats-server', 'roll-scheduler', 'tenant-watcher');
    expect(await baton.json('rollback', cluster, '--local')).toMatchObject({
      outcome: 'succeeded',
      action: 'rollback',
    });
    expect(baton.processes('nats-server')).toEqual([]);
    expect(hasFlag()).toBe(false);
    expect(await notesIn(baton, cluster)).toEqual(['kept']);
    await baton.up();
    await expect.poll(() => baton.status(cluster)).toMatchObject({ ready: true });
  });
});

describe('a soak', () => {
  const cluster = 'soaked';
  beforeAll(() => baton.apply({ name: cluster, stack: smallStack }));

  async function soak(fields) {
    const roll = startRoll(baton, cluster, {
      version: versions.new,
      soak: '1m',
      reversible: true,
      ...fields,
    });
    await roll.reached('^soaking');
    return roll;
  }

  it('lets a healthy slot stay', async () => {
    const report = await baton.json('roll', cluster, '--soak', '3s');
    expect(report).toMatchObject({ outcome: 'succeeded', soak: { blindSeconds: 0, evidence: [] } });
    expect(report.soak.samples).toBeGreaterThan(1);
  });

  it('rolls back a slot whose requests fail', async () => {
    const roll = await soak();
    const remove = await addDeadWebhook(baton, cluster, '', 'configmaps');
    const sample = async () => {
      await Promise.allSettled(
        Array.from({ length: 10 }, () =>
          baton.kube(cluster, notes, { method: 'POST', body: { metadata: { generateName: 'x' } } }),
        ),
      );
      return roll.events.at(-1);
    };
    await expect.poll(sample).not.toMatch(/^soaking/);
    await remove();
    expect(await roll.report).toMatchObject({
      outcome: 'rolledBack',
      errorCode: 'SoakFailed',
      error: expect.stringContaining('soaked is back on v1.33.4'),
      soak: { evidence: [expect.stringContaining('requests ended in a server error')] },
    });
    expect((await baton.kube(cluster, '/version')).gitVersion).toBe(versions.old);
  });

  it('rolls back a slot under which nodes are lost', async () => {
    onTestFinished(await addNode(baton, cluster, 'worker', versions.old));
    const roll = await soak();
    await patchStatus(baton, cluster, '/api/v1/nodes/worker', {
      conditions: [{ type: 'Ready', status: 'False' }],
    });
    expect(await roll.report).toMatchObject({
      outcome: 'rolledBack',
      soak: { evidence: ['1 of 1 nodes are no longer Ready: worker'] },
    });
  });

  it('ends without harm if the roll is undone on the host meanwhile', async () => {
    const roll = await soak();
    expect(await baton.json('rollback', cluster, '--local')).toMatchObject({ outcome: 'succeeded' });
    expect(await roll.report).toMatchObject({
      outcome: 'succeeded',
      warnings: ['the soak was cut short by another roll'],
    });
  });

  it('does not go down a minor that was not emulated, and says how to', async () => {
    const roll = await soak({ reversible: false });
    await awaitExit(baton.member(cluster, 'kube-apiserver').instance, 0);
    const report = await roll.report;
    expect(report).toMatchObject({
      outcome: 'failed',
      errorCode: 'SoakFailed',
      soak: { evidence: ['kube-apiserver died'] },
    });
    expect(report.error).toContain(`baton restore soaked --from ${report.backup}`);
    await expect.poll(() => baton.status(cluster)).toMatchObject({ ready: true, version: versions.new });
  });
});
