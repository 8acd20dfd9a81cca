// @module-tag real

import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { connect } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { paths } from '../../shared/kube/objects.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import {
  addNode,
  addRunningPod,
  allReports,
  mergePatch,
  patchStatus,
  startRoll,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { oldNats, programsOf } from '../support/programs.ts';

// This file runs on the oldest nats-server that Baton supports; the others run on the newest.
const cluster = 'prod';
let baton;
let nats;

beforeAll(async () => {
  const programDirs = [dirname((await programsOf('nats-server', oldNats))['nats-server'])];
  // One test freezes a server for this long. It must thaw before Baton takes it for hung, after 20 s.
  baton = await Installation.start({ programDirs, bounds: { wait: '12s', takeover: '1s' } });
  await baton.apply({ name: cluster });
  const { NATS_URL, NATS_USER, NATS_PASSWORD } = await baton.json('env');
  nats = await connect({ servers: NATS_URL, user: NATS_USER, pass: NATS_PASSWORD });
  expect(`v${nats.info.version}`).toBe(oldNats);
});
afterAll(async () => {
  await nats?.close();
  await baton?.destroy();
});

async function reportFor(name, payload) {
  const reports = nats.subscribe('baton.rolls.report.>', { max: 1 });
  await nats
    .jetstream()
    .publish(`baton.rolls.request.${name}`, typeof payload === 'string' ? payload : JSON.stringify(payload));
  for await (const message of reports) {
    const report = message.json();
    expect(message.subject).toBe(`baton.rolls.report.${report.cluster}.${report.id}`);
    return report;
  }
}

/** A request that runs as far as its checks, which is enough to see when it ran. */
const doomed = { kind: 'cluster', expectVersion: 'v1.0.0' };

describe('a bad request is refused with its cause, and touches nothing', { tags: 'ci' }, () => {
  it.each([
    [{ verison: 'v1.34.3' }, 'BadRequest', 'unknown field "verison"'],
    [{ watch: '5 minutes' }, 'BadRequest', 'watch: expected a duration such as 90s'],
    [{ kind: 'node' }, 'BadRequest', 'kind: expected "cluster" or "link", got "node"'],
    [
      { kine: 'postgres://user:secret@db/kine' },
      'BadRequest',
      'kine: expected an absolute path, got "<dsn>"',
    ],
    [{ kind: 'link', service: 'openbao' }, 'UnknownLink', 'openbao'],
    [{ version: 'v1.33.99' }, 'ProgramUnavailable', 'v1.33.99'],
    [{ kine: '/bin/sh' }, 'NotAllowed', '/bin/sh is outside the directories that this host allows'],
    [
      { expectVersion: '1.32.0' },
      'UnexpectedVersion',
      `expects v1.32.0, and the cluster runs ${versions.old}`,
    ],
    [{ expiresAt: '2001-01-01T00:00:00Z' }, 'Expired', '2001-01-01T00:00:00Z'],
  ])('%j', async (fields, errorCode, cause) => {
    const id = `bad-${crypto.randomUUID()}`;
    const report = await untouched(baton, cluster, () =>
      reportFor(cluster, { id, kind: 'cluster', ...fields }),
    );
    expect(report).toMatchObject({
      id,
      outcome: 'refused',
      errorCode,
      error: expect.stringContaining(cause),
    });
  });

  it.each([
    '{"id": "cut',
    '',
    '[]',
    'null',
    `{"kind":${'['.repeat(7000)}${']'.repeat(7000)}}`,
    '{"id":"a.b","kind":"cluster"}',
    `"${'x'.repeat(20_000)}"`,
  ])('under a made id, if it has no usable one (%#)', async (payload) => {
    expect(await reportFor(cluster, payload)).toMatchObject({
      id: expect.stringMatching(/^invalid-[\w-]+$/),
      outcome: 'refused',
      errorCode: 'BadRequest',
    });
  });

  it.each(['nowhere', 'Prod', 'prod.extra'])('for the unknown cluster %s', async (name) => {
    expect(await reportFor(name, { id: 'r1', kind: 'cluster' })).toMatchObject({
      id: 'r1',
      outcome: 'refused',
      errorCode: 'UnknownCluster',
      error: expect.stringContaining(name),
    });
  });

  it('with exit code 1 from baton roll', async () => {
    const { exitCode, stdout } = await baton.run('roll', 'nowhere', '--json');
    expect([exitCode, JSON.parse(stdout).errorCode]).toEqual([1, 'UnknownCluster']);
  });
});

describe('requests', { tags: 'ci' }, () => {
  it('that came while the scheduler was down run in order, a repeated id once', async () => {
    await baton.kill('roll-scheduler');
    for (const id of ['first', 'second', 'first', 'third'])
      await baton.client.request(cluster, { id, ...doomed });
    await baton.up();
    await baton.client.follow(cluster, 'third', () => {});
    await baton.client.request(cluster, { id: 'second', ...doomed });
    await untouched(baton, cluster, () => baton.roll(cluster, { id: 'last', ...doomed }));
    const ids = (await allReports(baton, cluster)).map(({ id }) => id);
    expect(ids.slice(-4)).toEqual(['first', 'second', 'third', 'last']);
  });

  it('with a known id attach to that roll', async () => {
    const { exitCode, stdout } = await baton.run('roll', cluster, '--id', 'first', '--json');
    expect([exitCode, JSON.parse(stdout)]).toEqual([1, await baton.client.findReport(cluster, 'first')]);
  });

  it('show in baton watch as they run', async () => {
    const watch = baton.run('watch', cluster, '--json');
    let output = '';
    watch.stdout.on('data', (chunk) => {
      output += chunk;
    });
    await expect.poll(() => baton.roll(cluster, doomed).then(() => output)).toContain('"phase":"done"');
    watch.kill('SIGINT');
    expect((await watch).exitCode).toBe(0);
    expect(output).not.toContain('"first"');
  });

  it("cannot be forged into reports with the operator's login", async () => {
    const log = () => readFileSync(baton.layout.serviceLog('nats-server'), 'utf8');
    nats.publish(`baton.rolls.report.${cluster}.forged`, '{}');
    await expect.poll(log).toMatch(/Publish Violation.*forged/);
    expect(await baton.client.findReport(cluster, 'forged')).toBeUndefined();
  });
});

describe('a roll', () => {
  it('waits for a server that does not answer, says why, holds up no other cluster, and is refused at the bound', async () => {
    const { instance } = baton.member(cluster, 'kube-apiserver');
    await baton.apply({ name: 'other', stack: ['store', 'front', 'server'] });
    // Frozen controllers cannot lose their leases to the frozen server's silence.
    const frozen = baton
      .record(cluster)
      .members.filter(({ slot }) => slot)
      .map((member) => member.instance);
    for (const each of frozen) signalProcess(each, 'SIGSTOP');
    const roll = startRoll(baton, cluster);
    await roll.reached('^waiting: slot a does not answer through the front');
    expect(await baton.roll('other', doomed)).toMatchObject({ errorCode: 'UnexpectedVersion' });
    expect(roll.events.at(-1)).toMatch(/^waiting/);

    const report = await roll.report;
    for (const each of frozen) signalProcess(each, 'SIGCONT');
    await baton.json('delete', 'other', '--purge', '--yes');
    expect(report).toMatchObject({
      outcome: 'refused',
      errorCode: 'NotAnswering',
      error: expect.stringMatching(/^after waiting 12s: .*--repair, or `baton rollback`$/),
    });
    await expect.poll(async () => (await baton.status(cluster)).ready).toBe(true);
    expect(baton.member(cluster, 'kube-apiserver').instance).toEqual(instance);
  });

  it('is refused while the endpoint is not the advertised one, which is then put right', async () => {
    const slice = `${paths.endpointSlices}/kubernetes`;
    await baton.kube(cluster, slice, mergePatch({ ports: [{ name: 'https', port: 1 }] }));
    expect(await baton.roll(cluster)).toMatchObject({ outcome: 'refused', errorCode: 'EndpointMismatch' });
    await expect
      .poll(async () => (await baton.kube(cluster, slice)).ports[0].port)
      .toBe(baton.record(cluster).front.port);
  });

  it('is refused if a kubelet would be left too far behind', async () => {
    onTestFinished(await addNode(baton, cluster, 'ancient', 'v1.30.2'));
    expect(await baton.roll(cluster, { version: versions.new })).toMatchObject({
      outcome: 'refused',
      errorCode: 'VersionSkew',
      error: expect.stringContaining('node ancient (v1.30.2)'),
    });
  });

  it('waits for a working pod, names it, and checks the kubelets again afterwards', {
    tags: 'ci',
  }, async () => {
    onTestFinished(await addNode(baton, cluster, 'node', versions.old));
    const removePod = await addRunningPod(baton, cluster, 'job', 'node');
    const roll = startRoll(baton, cluster);
    await roll.reached('^idling: pods are working: default/job.*--idle-bound 0s');
    onTestFinished(await addNode(baton, cluster, 'newer', 'v1.35.0'));
    await removePod();
    expect(await roll.report).toMatchObject({
      outcome: 'refused',
      errorCode: 'VersionSkew',
      idleDeferred: false,
    });
  });

  it("goes on at the cluster's own idle bound, and reports a node's change, a lease that never moved and blind time", async () => {
    await baton.apply({ name: cluster, idle: { bound: '1s', selector: 'tier=batch' } });
    await addNode(baton, cluster, 'node', versions.old);
    await addRunningPod(baton, cluster, 'batch', 'node', { tier: 'batch' });
    await addRunningPod(baton, cluster, 'web', 'node', { tier: 'web' });
    await baton.kube(cluster, paths.leases, {
      method: 'POST',
      body: { metadata: { name: 'add-on' }, spec: { holderIdentity: 'someone' } },
    });

    const roll = startRoll(baton, cluster, { watch: '2s' });
    await roll.reached('^retiring');
    await baton.kill('tenant-watcher');
    await patchStatus(baton, cluster, `${paths.nodes}/node`, {
      conditions: [{ type: 'Ready', status: 'False' }],
    });
    await baton.json('up', '--detach', '--no-restart');
    const report = await roll.report;

    expect(roll.events).toContainEqual(expect.stringMatching(/^idling: pods are working: default\/batch\. /));
    expect(report).toMatchObject({
      outcome: 'succeeded',
      nodes: 1,
      idleDeferred: true,
      nodeReadyTransitions: [{ node: 'node', from: 'True', to: 'False' }],
    });
    expect(report.idleSeconds).toBeGreaterThanOrEqual(1);
    expect(report.leases[0]).toEqual({ lease: 'add-on', from: 'someone' });
    expect(report.leases[1]).toHaveProperty('to');
    expect(report.blindSeconds).toBeGreaterThan(0);
  });
});
