// @module-tag real

// A new minor is proven before the commit, and is never undone by Baton itself once clients have written through it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { otherSlot } from '../../shared/contract/fields.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import {
  addNotes,
  beginUpload,
  expectOnlySlot,
  notes,
  smallStack,
  startRoll,
  untouched,
} from '../support/cluster.ts';
import { faultInjector } from '../support/faults.ts';
import { startHttps } from '../support/identity.ts';
import { Installation, versions } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';
import { openWatch } from '../support/watches.ts';

const scratch = mkdtempSync(join(tmpdir(), 'baton-minor-'));
const real = await programsOf('kubernetes', versions.new);
const upgrade = { version: versions.new };
let baton;

beforeAll(async () => {
  baton = await Installation.start({ programDirs: [scratch], bounds: { watch: '0s', switch: '5s' } });
});
afterAll(async () => {
  await baton?.destroy();
  rmSync(scratch, { recursive: true });
});

const inject = faultInjector(scratch, real);

const versionOf = async (cluster) => (await baton.kube(cluster, '/version')).gitVersion;

describe('with controllers', () => {
  const cluster = 'prod';
  beforeAll(() => baton.apply({ name: cluster }));
  afterAll(() => baton.json('delete', cluster));

  it('a fail-open webhook that hangs on leases is named by the plan, and stops the roll before the commit', async () => {
    let hangs = false;
    const server = await startHttps(baton, (_, review) =>
      hangs ? undefined : { ...review, response: { uid: review.request.uid, allowed: true } },
    );
    const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
    const webhook = {
      name: 'leases.example.test',
      failurePolicy: 'Ignore',
      timeoutSeconds: 10,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { url: server.url, caBundle: btoa(server.ca) },
      rules: [
        { operations: ['*'], apiGroups: ['coordination.k8s.io'], apiVersions: ['*'], resources: ['leases'] },
      ],
    };
    await baton.kube(cluster, path, {
      method: 'POST',
      body: { metadata: { name: 'slow' }, webhooks: [webhook] },
    });
    onTestFinished(async () => {
      await baton.kube(cluster, `${path}/slow`, { method: 'DELETE' });
      server.close();
      await expect.poll(() => baton.status(cluster)).toMatchObject({ ready: true });
    }, 120_000);
    const named = expect.stringContaining('slow/leases.example.test');
    const plan = () => baton.client.ask('plan', { cluster, ...upgrade });
    expect((await plan()).checks).toContainEqual({ name: 'leases', level: 'ok', message: named });

    hangs = true;
    const { allowed, checks } = await plan();
    expect(allowed).toBe(false);
    expect(checks).toContainEqual({ name: 'leases', level: 'advisory', message: named });
    expect(await baton.roll(cluster, upgrade)).toMatchObject({
      outcome: 'refused',
      errorCode: 'CheckFailed',
      error: named,
    });
    const forced = await baton.roll(cluster, { ...upgrade, force: true });
    expect(forced).toMatchObject({ outcome: 'aborted', errorCode: 'GateFailed', error: named });
    expect(forced).not.toHaveProperty('persistedAt');
    expect(await versionOf(cluster)).toBe(versions.old);
  });

  /** The scheduler passes its trial, and then fails each time that it is to lead. */
  const failingScheduler = (mark) => ({
    'kube-scheduler': `if [ -e ${scratch}/${mark} ]; then echo "Error: cannot lead" >&2; exit 1; fi; touch ${scratch}/${mark}`,
  });

  it('a controller that cannot lead sends a reversible upgrade back', async () => {
    inject(failingScheduler('reversible'));
    expect(await baton.roll(cluster, { ...upgrade, reversible: true })).toMatchObject({
      outcome: 'rolledBack',
    });
    expect(await versionOf(cluster)).toBe(versions.old);
  });

  it('and otherwise the new server stays, with the old controller, until the next roll', async () => {
    const remove = inject(failingScheduler('final'));
    const report = await baton.roll(cluster, upgrade);
    expect(report).toMatchObject({
      outcome: 'failed',
      error: expect.stringMatching(
        /cannot lead.*stays at v1\.34\.3.*works with kube-scheduler at v1\.33\.4/s,
      ),
    });
    await expectOnlySlot(baton, cluster, report.to);
    expect(await versionOf(cluster)).toBe(versions.new);
    const old = await programsOf('kubernetes', versions.old);
    expect(baton.member(cluster, 'kube-scheduler')).toMatchObject({
      ready: true,
      program: old['kube-scheduler'],
    });

    remove();
    expect(await baton.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
    expect(baton.member(cluster, 'kube-scheduler').program).toBe(real['kube-scheduler']);
  });
});

describe('without controllers', () => {
  const cluster = 'small';
  beforeAll(() => baton.apply({ name: cluster, stack: smallStack }));

  it('a canary of a new minor gets only reads, so that it can be aborted', async () => {
    const roll = startRoll(baton, cluster, { ...upgrade, canary: '50%', canaryFor: '5m' });
    await roll.reached('^canary');
    await expect.poll(() => versionOf(cluster)).toBe(versions.new);
    await addNotes(baton, cluster, ...Array.from({ length: 30 }, (_, index) => `note-${index}`));
    await baton.json('abort', cluster);
    const { outcome, requests, from, to } = await roll.report;
    expect(outcome).toBe('aborted');
    expect(requests[from][201]).toBe(30);
    expect(Object.keys(requests[to])).toEqual(['200']);
  });

  it('a switch that never reached the front is undone, since no client has met the new minor', async () => {
    await baton.kill('front-agent');
    onTestFinished(() => baton.up());
    expect(await untouched(baton, cluster, () => baton.roll(cluster, upgrade))).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining('does not answer (limited by bounds.switch)'),
      persistedAt: expect.any(String),
    });
  });

  it('a new server that dies after the switch is started again, and the report counts the watch that it ended', async () => {
    const to = otherSlot(baton.record(cluster).activeSlot);
    // The old server is kept for as long as this request is under way.
    const finishUpload = await beginUpload(baton, cluster);
    const roll = startRoll(baton, cluster, upgrade);
    await roll.reached('^retiring');
    await addNotes(baton, cluster, 'through-the-new-minor');
    const watch = await openWatch(baton.endpoint(cluster), `${notes}?watch=true`);
    await awaitExit(baton.member(cluster, 'kube-apiserver', to).instance, 0);
    await expect.poll(() => baton.record(cluster).roll?.stage).toBe('stopping');
    expect(await finishUpload()).toBe(201);

    const report = await roll.report;
    expect(report).toMatchObject({ outcome: 'succeeded', watchesEnded: 1 });
    expect(report.warnings).toContainEqual(
      expect.stringMatching(/exited.*clients may have written through the new minor/s),
    );
    expect(watch.state).toBe('ended');
    await expectOnlySlot(baton, cluster, to);
    expect(await versionOf(cluster)).toBe(versions.new);
  });
});
