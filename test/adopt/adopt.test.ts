// @module-tag real
// @module-tag offline

import { existsSync, renameSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { listIfPresent } from '../../shared/system/files.ts';
import { identify } from '../../shared/system/procfs.ts';
import { eventually, expectOnlySlot, processesUsing, unnoticed } from '../support/cluster.ts';
import { eject } from '../support/eject.ts';
import { Installation, versions } from '../support/installation.ts';
import { startKubeadm } from '../support/kubeadm.ts';
import { expectScheduledBy } from '../support/scheduling.ts';

const cluster = 'old';
const account = '/api/v1/namespaces/default/serviceaccounts/default';
let baton;
let old;
let token;

beforeAll(async () => {
  baton = new Installation();
  baton.configure({ fileDirs: [baton.layout.path('kubeadm', 'plugins')] });
  await baton.up();
  old = await startKubeadm(baton.layout.path('kubeadm'));
  await old.kube('/api/v1/namespaces/default/configmaps', {
    method: 'POST',
    body: { metadata: { name: 'kept' } },
  });
  token = (await old.kube(`${account}/token`, { method: 'POST', body: { spec: {} } })).status.token;
});
afterAll(async () => {
  await baton?.run('down');
  await old?.stop();
  await baton?.destroy();
});

const adoptArgs = (...flags) => ['adopt', cluster, '--pid', String(old.pids[0]), ...flags];

async function expectUnchanged() {
  expect(
    ['records', 'clusters', 'adoptions', `files/${cluster}`].flatMap((dir) =>
      listIfPresent(baton.layout.path(dir)),
    ),
  ).toEqual([]);
  expect(old.pids.filter(identify)).toEqual(old.pids);
  await old.kube(account);
}

/** The old kubeconfig, service account token and server name, at the old port. */
async function expectOldClientsToWork() {
  expect(
    (await old.kube('/api/v1/namespaces/default/configmaps/kept', {}, { servername: 'old.example.com' }))
      .metadata.name,
  ).toBe('kept');
  const review = { method: 'POST', body: {}, headers: { authorization: `Bearer ${token}` } };
  const { status } = await old.kube('/apis/authentication.k8s.io/v1/selfsubjectreviews', review, {
    identity: undefined,
  });
  expect(status.userInfo.username).toBe('system:serviceaccount:default:default');
}

async function expectControllersToWork(name) {
  await eventually(() => old.kube('/api/v1/namespaces', { method: 'POST', body: { metadata: { name } } }));
  await eventually(() => old.kube(`/api/v1/namespaces/${name}/serviceaccounts/default`));
}

describe("a control plane with kubeadm's PKI", () => {
  it('is shown, and not changed, without a confirmation', async () => {
    const { spec, processes } = await baton.json(...adoptArgs('--dry-run'));
    expect(spec).toMatchObject({
      version: versions.old,
      port: old.endpoint.port,
      advertiseAddress: old.address,
      store: { kind: 'etcd' },
    });
    expect(spec.args.apiserver).toEqual(
      expect.arrayContaining(['--event-ttl=3h', '--service-cluster-ip-range=10.80.0.0/16']),
    );
    expect(processes.map(({ pid }) => pid)).toEqual(old.pids);
    const { exitCode, stderr } = await baton.run(...adoptArgs());
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/Baton will:[\s\S]*the one interruption[\s\S]*pass --yes/);
    await expectUnchanged();
  });

  it("is refused without its CA's key", async () => {
    const key = baton.layout.path('kubeadm', 'pki', 'ca.key');
    renameSync(key, `${key}.away`);
    onTestFinished(() => renameSync(`${key}.away`, key));
    expect(await baton.run(...adoptArgs('--yes'))).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/the key of the CA .*ca.crt is not beside it/),
    });
    await expectUnchanged();
  });

  it('serves on if the adoption is interrupted', async () => {
    const adopting = baton.run(...adoptArgs('--yes'));
    await expect.poll(() => baton.record(cluster).adoption.stage).toBe('proven');
    adopting.kill('SIGINT');
    await adopting;
    await expect.poll(() => existsSync(baton.layout.record(cluster))).toBe(false);
    expect(processesUsing(baton.layout.cluster(cluster, '/'))).toEqual([]);
    expect(old.pids.filter(identify)).toEqual(old.pids);
    expect(listIfPresent(baton.layout.path('adoptions'))).toEqual([]);
  });

  it('is adopted, and its interruption reported, but no roll starts while an old controller lives', {
    tags: 'ci',
  }, async () => {
    const [server, manager, scheduler] = old.pids;
    const [{ pid: agent }] = baton.processes('front-agent');
    // With front-agent held, the port stays closed for a known time. Frozen, the scheduler cannot exit by itself.
    const stop = `kill -STOP ${agent} ${scheduler}; kill ${server} ${manager}; sleep 1; kill -9 ${server}; sleep 1.5; kill -CONT ${agent}`;
    const { exitCode, stderr } = await baton.run(...adoptArgs('--yes', '--stop-command', stop));
    expect([exitCode, stderr]).toEqual([
      1,
      expect.stringContaining(`these old processes have stopped: ${scheduler}`),
    ]);
    expect(Number(/did not answer for ([\d.]+)s/.exec(stderr)?.[1])).toBeGreaterThanOrEqual(1);
    expect(await baton.roll(cluster)).toMatchObject({
      outcome: 'refused',
      error: expect.stringContaining(`process ${scheduler}`),
    });
    expect(baton.member(cluster, 'kube-scheduler')).toBeUndefined();
    process.kill(scheduler, 'SIGKILL');
  });

  it('is not shared with a second cluster', async () => {
    const twin = { ...(await baton.json('get', cluster)), name: 'twin', port: undefined };
    expect(await baton.run('apply', '-f', baton.file(twin))).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('old already keeps its data in that etcd'),
    });
  });

  it('gets its controllers, and its clients go on working', { tags: 'ci' }, async () => {
    await expect.poll(async () => (await baton.status(cluster)).message).toMatch(/is serving/);
    await expectOldClientsToWork();
    await expectControllersToWork('adopted');
    await expectScheduledBy(old.kube, 'inherited');
  });

  it('then rolls to the next minor under load', async () => {
    const report = await unnoticed(baton, cluster, () => baton.roll(cluster, { version: versions.new }));
    expect(report).toMatchObject({
      outcome: 'succeeded',
      endpoints: [`${old.address}:${old.endpoint.port}`],
      backup: expect.any(String),
    });
    await expectOnlySlot(baton, cluster, 'b');
    await expectOldClientsToWork();
  });

  it('is ejected, and runs with no Baton', async () => {
    await eject(baton, cluster);
    await expectControllersToWork('ejected');
    await expectOldClientsToWork();
  });
});
