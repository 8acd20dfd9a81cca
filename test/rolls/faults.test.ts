// @module-tag real

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { otherSlot } from '../../shared/contract/fields.ts';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { identify } from '../../shared/system/procfs.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import {
  addCustomResource,
  beginUpload,
  expectOnlySlot,
  mergePatch,
  startRoll,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { faultInjector } from '../support/faults.ts';
import { Installation, versions } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';

const cluster = 'prod';
const spec = { name: cluster, front: 'passthrough', version: versions.new };
const scratch = mkdtempSync(join(tmpdir(), 'baton-faults-'));
const real = await programsOf('kubernetes', versions.new);
let baton;

beforeAll(async () => {
  baton = await Installation.start({
    programDirs: [scratch],
    bounds: { gate: '25s', switch: '5s', stopUnanswering: '2s', drain: '1s' },
  });
  await baton.apply(spec);
});
afterAll(async () => {
  await baton?.destroy();
  rmSync(scratch, { recursive: true });
});

const inject = faultInjector(scratch, real);

const rollToFaulty = () => untouched(baton, cluster, () => baton.roll(cluster, { version: versions.new }));
const slots = () => [baton.record(cluster).activeSlot, otherSlot(baton.record(cluster).activeSlot)];

describe('before the commit, the old slot serves on and nothing of the new one is left', () => {
  it('when the new server crashes', { tags: 'ci' }, async () => {
    inject({ 'kube-apiserver': 'echo "Error: out of luck" >&2; exit 3' });
    const report = await unnoticed(baton, cluster, rollToFaulty);
    expect(report).toMatchObject({
      outcome: 'aborted',
      errorCode: 'MemberExited',
      error: expect.stringContaining('out of luck'),
    });
    for (const field of ['greenReadyAt', 'persistedAt', 'flippedAt', 'leases'])
      expect(report).not.toHaveProperty(field);
  });

  it('when the new server hangs', async () => {
    inject({ 'kube-apiserver': 'kill -STOP $$' });
    expect(await rollToFaulty()).toMatchObject({
      outcome: 'aborted',
      errorCode: 'GateFailed',
      error: expect.stringContaining(
        'was not ready within 25s: it is not listening (limited by bounds.gate)',
      ),
    });
  });

  it.each([
    ['server CA', `--tls-cert-file=${scratch}/other.pem --tls-private-key-file=${scratch}/other.pem`],
    ['client CA', `--client-ca-file=${scratch}/other.crt`],
    ['request-header CA', `--requestheader-client-ca-file=${scratch}/other.crt`],
  ])('when the new server has another %s', async (title, flags) => {
    await ensureCa(join(scratch, 'other'), 'other');
    await issueTo(join(scratch, 'other.pem'), join(scratch, 'other'), {
      commonName: 'other',
      hosts: ['127.0.0.1'],
    });
    inject({ 'kube-apiserver': `set -- "$@" ${flags}` });
    expect(await rollToFaulty()).toMatchObject({
      outcome: 'aborted',
      errorCode: 'CaMismatch',
      error: expect.stringContaining(`the ${title} of slot`),
    });
  });

  it('when the new server starts, but runs the old program', async () => {
    inject({
      'kube-apiserver': `real='${(await programsOf('kubernetes', versions.old))['kube-apiserver']}'`,
    });
    expect(await rollToFaulty()).toMatchObject({
      outcome: 'aborted',
      errorCode: 'VersionMismatch',
      toVersion: versions.old,
    });
  });

  it('when a new controller refuses a flag, and the stored spec stays the one that serves', async () => {
    const file = baton.file({ ...spec, args: { controllerManager: ['--controllers=nonesuch'] } });
    const { exitCode, stdout } = await untouched(baton, cluster, () =>
      baton.run('apply', '-f', file, '--json'),
    );
    expect(exitCode).toBe(1);
    expect(JSON.parse(stdout).report).toMatchObject({
      outcome: 'aborted',
      error: expect.stringMatching(/kube-controller-manager .* exited: .*nonesuch/),
    });
    expect(await baton.json('get', cluster)).not.toHaveProperty('args');
  });
});

describe('the roll goes through', () => {
  it('when a stranger wins the race for the new port, and answers as a ready server would', async () => {
    const pidFile = join(scratch, 'stranger.pid');
    writeFileSync(
      join(scratch, 'stranger.cjs'),
      `const fs = require('node:fs');
       const flag = (name) => process.env.FLAGS.match(new RegExp('--' + name + '=(\\\\S+)'))[1];
       const pem = fs.readFileSync(flag('tls-cert-file'));
       require('node:https').createServer({ cert: pem, key: pem }, (_, response) => response.end('ok'))
         .listen(flag('secure-port'), '127.0.0.1', () => fs.writeFileSync('${pidFile}', String(process.pid)));`,
    );
    // The stand-in lingers, so that the gate has time to be fooled.
    inject({
      'kube-apiserver': `if [ ! -e ${pidFile} ]; then FLAGS="$*" setsid ${process.execPath} ${scratch}/stranger.cjs & until [ -e ${pidFile} ]; do sleep 0.1; done; sleep 1; fi`,
    });
    onTestFinished(() => awaitExit(identify(Number(readFileSync(pidFile, 'utf8'))), 0));
    const [, green] = slots();
    const report = await baton.roll(cluster, { version: versions.new });
    expect(report).toMatchObject({
      outcome: 'succeeded',
      relet: [expect.stringMatching(/^server \d+ -> \d+$/)],
    });
    await expectOnlySlot(baton, cluster, green);
    expect((await baton.status(cluster)).message).toMatch(/^kube-apiserver runs .*, not /);
  });

  it('when a conversion webhook is dead, so that the old slot cannot list its resource either', async () => {
    const path = await addCustomResource(baton, cluster, 'widgets', ['v1', 'v2']);
    const definition = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.test';
    const webhook = {
      conversionReviewVersions: ['v1'],
      clientConfig: { url: `https://127.0.0.1:${await findFreePort()}/` },
    };
    await baton.kube(
      cluster,
      definition,
      mergePatch({ spec: { conversion: { strategy: 'Webhook', webhook } } }),
    );
    await expect
      .poll(() => baton.kube(cluster, path.replace('/v1/', '/v2/')).catch(({ status }) => status))
      .toBeGreaterThan(400);

    const report = await baton.roll(cluster, { version: versions.new });
    expect(report).toMatchObject({
      outcome: 'succeeded',
      warnings: [expect.stringContaining('neither slot serves /apis/example.test/v2/widgets')],
    });
    await baton.kube(
      cluster,
      definition,
      mergePatch({ spec: { conversion: { strategy: 'None', webhook: null } } }),
    );
    await baton.kube(cluster, definition, { method: 'DELETE' });
  });

  it('as a repair when the old server hangs, which is killed and its client closed', async () => {
    const [blue, green] = slots();
    const client = connect({
      port: baton.record(cluster).front.port,
      host: '127.0.0.1',
      allowHalfOpen: true,
    }).on('error', () => {});
    onTestFinished(() => client.destroy());
    await baton.kube(cluster, '/version');
    signalProcess(baton.member(cluster, 'kube-apiserver').instance, 'SIGSTOP');

    const ordinary = startRoll(baton, cluster, { expectVersion: 'v1.0.0' });
    await ordinary.reached(`^waiting: slot ${blue} does not answer through the front`);
    const repair = await baton.roll(cluster, { repair: true });
    expect(repair).toMatchObject({ outcome: 'succeeded', oldKilled: true });
    expect(repair.drained).toBeGreaterThanOrEqual(1);
    expect(repair.openOnOldAtStop).toBe(repair.drained);
    // The roll that gave way is taken up again, as far as its own refusal.
    expect(await ordinary.report).toMatchObject({
      outcome: 'refused',
      errorCode: 'UnexpectedVersion',
      from: green,
    });
    await expectOnlySlot(baton, cluster, green);
  });
});

describe('after the commit', () => {
  it('a switch that gets no answer restores the record', async () => {
    await baton.kill('front-agent');
    onTestFinished(() => baton.up());
    const report = await unnoticed(baton, cluster, () =>
      untouched(baton, cluster, () => baton.roll(cluster)),
    );
    expect(report).toMatchObject({
      outcome: 'aborted',
      errorCode: 'Unreachable',
      persistedAt: expect.any(String),
    });
    expect(report).not.toHaveProperty('flippedAt');
  });

  it('a new server that dies before the old one is signalled sends the front back', async () => {
    const [blue, green] = slots();
    const { instance } = baton.member(cluster, 'kube-apiserver');
    // The new scheduler is the last to start, so by then the controller manager has moved.
    const victim = join(scratch, 'victim');
    inject({
      'kube-apiserver': `echo $$ > ${victim}`,
      'kube-scheduler': `if [ -e ${victim}.tried ]; then kill -9 $(cat ${victim}); fi; touch ${victim}.tried`,
    });
    const report = await baton.roll(cluster, { version: versions.new });
    expect(report).toMatchObject({
      outcome: 'rolledBack',
      errorCode: 'MemberExited',
      error: expect.stringContaining(`kube-apiserver in slot ${green} exited`),
    });
    expect(baton.member(cluster, 'kube-apiserver').instance).toEqual(instance);
    await expectOnlySlot(baton, cluster, blue);
    expect(await baton.status(cluster)).toMatchObject({ ready: true });
  });

  /** Kills the new server while the old one, signalled, is still finishing an upload. */
  async function killWhileOldStops(beforeKill) {
    const finishUpload = await beginUpload(baton, cluster);
    const { report } = startRoll(baton, cluster, { version: versions.new });
    await expect.poll(() => baton.record(cluster).roll?.stage).toBe('stopping');
    beforeKill();
    await awaitExit(baton.member(cluster, 'kube-apiserver').instance, 0);
    expect(await finishUpload()).toBe(201);
    return report;
  }

  it('a new server that dies later is started again', async () => {
    const [, green] = slots();
    expect(await killWhileOldStops(() => {})).toMatchObject({ outcome: 'succeeded' });
    await expectOnlySlot(baton, cluster, green);
  });

  it('one that stays down fails the roll, which says what to run, and that repairs it', async () => {
    const [blue, green] = slots();
    const remove = inject({ 'kube-apiserver': `if [ -e ${scratch}/broken ]; then exit 1; fi` });
    const report = await killWhileOldStops(() => writeFileSync(join(scratch, 'broken'), ''));
    expect(report).toMatchObject({
      outcome: 'failed',
      error: expect.stringMatching(new RegExp(`front is on slot ${green}.*baton roll prod --repair`)),
    });
    remove();
    expect(await baton.json('roll', cluster, '--repair', '--to', versions.new)).toMatchObject({
      outcome: 'succeeded',
    });
    await expectOnlySlot(baton, cluster, blue);
  });
});
