// @module-tag real
// @module-tag offline

import { chownSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { Load } from '../../shared/kube/load/load.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { endpointVia, knock } from '../addresses/support.ts';
import { writeFile } from '../support/basics.ts';
import { beginUpload, eventually, startRoll } from '../support/cluster.ts';
import { eject } from '../support/eject.ts';
import { example } from '../support/examples.ts';
import { Installation } from '../support/installation.ts';
import { loginWith } from '../support/k3s/agent.ts';
import { k3sUnderTest, startByHand } from '../support/k3s.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf, standIns, whenRun } from '../support/programs.ts';
import { expectScheduledBy, writeSchedulerConfig } from '../support/scheduling.ts';
import { cannotRun } from '../support/skips.ts';

const cluster = 'edge';
const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
const configMaps = '/api/v1/namespaces/default/configmaps';
const onlyOneK3s = process.env.BATON_TEST_K3S?.includes(':') === false && 'BATON_TEST_K3S names only one k3s';
const notRoot = process.getuid() !== 0 && 'becoming another user takes root';
let baton;
let k3s;
let spec;

beforeAll(async () => {
  baton = new Installation();
  k3s = await k3sUnderTest(baton.layout.path('programs'));
  baton.configure({ programDirs: [baton.layout.path('programs')] });
  await baton.up();
  spec = { ...example('k3s'), version: k3s.old.version };
  await baton.apply(spec);
});
afterAll(() => baton?.destroy());

const slotFile = (...segments) => baton.layout.slot(cluster, baton.record(cluster).activeSlot, ...segments);
const holderOf = async (lease) => (await baton.kube(cluster, `${leases}/${lease}`)).spec.holderIdentity;
const manifest = (name) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default' } });

/** k3s cuts its watches as it exits, where upstream ends them. They must resume with no event missed. */
async function failedRequests(load) {
  const { errors, ...counts } = await load.finish();
  expect(counts).toMatchObject({ failures: errors.length, lostWrites: 0, missedEvents: 0 });
  expect(counts.events).toBeGreaterThan(0);
  return errors.filter((error) => !error.startsWith('watch: '));
}

async function unchanged(work) {
  const { activeSlot, members } = baton.record(cluster);
  const result = await work();
  expect(baton.record(cluster)).toMatchObject({ activeSlot, members });
  expect((await baton.status(cluster)).ready).toBe(true);
  return result;
}

describe(process.env.BATON_TEST_K3S ? 'k3s' : 'k3s (the stand-in)', () => {
  it('is Ready with its add-ons, and its kubeconfigs and endpoint name the front', {
    tags: 'ci',
  }, async () => {
    const { port, advertiseAddress } = baton.record(cluster).front;
    expect((await baton.status(cluster)).members.map(({ name }) => name)).toEqual([
      'postgres',
      'kine',
      'k3s',
    ]);
    expect((await baton.kube(cluster, '/apis/apps/v1/namespaces/kube-system/deployments')).items).not.toEqual(
      [],
    );
    expect((await baton.json('kubeconfig', cluster)).clusters[0].cluster.server).toBe(
      `https://127.0.0.1:${port}`,
    );
    expect(readFileSync(slotFile('k3s.yaml'), 'utf8')).toContain(`https://127.0.0.1:${port}`);
    expect(
      (await baton.kube(cluster, '/api/v1/namespaces/default/endpoints/kubernetes')).subsets,
    ).toMatchObject([{ addresses: [{ ip: advertiseAddress }], ports: [{ port }] }]);
    expect(existsSync(slotFile('etc', 'rancher', 'node', 'password'))).toBe(true);
  });

  it("rolls to a program named by its path, failing no new connection, and the leases and users' manifests follow", {
    tags: 'ci',
  }, async () => {
    writeFileSync(baton.layout.cluster(cluster, 'manifests', 'shared.yaml'), manifest('shared'));
    writeFileSync(slotFile('k3s', 'server', 'manifests', 'habit.yaml'), manifest('habit'));
    await eventually(() => holderOf('kube-controller-manager'));
    expect(await holderOf('k3s')).toBe('baton-edge-a');

    const mix = { streams: 0, eager: 0, paced: 0, fresh: 3, uploading: 0, dozing: 0 };
    const request = { k3s: k3s.new.path, kine: (await programsOf('kine')).kine };
    const load = await Load.start(baton.endpoint(cluster), mix);
    onTestFinished(() => load.abandon());
    const report = await baton.roll(cluster, request);
    spec.version = k3s.new.version;
    expect(await failedRequests(load)).toEqual([]);
    expect(report).toMatchObject({
      outcome: 'succeeded',
      to: 'b',
      toVersion: k3s.new.version,
      oldKilled: false,
      endpointsNotAdvertisedPolls: 0,
    });
    expect(report.leases).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ lease: 'k3s', from: 'baton-edge-a', to: 'baton-edge-b' }),
        expect.objectContaining({
          lease: 'kube-controller-manager',
          to: expect.stringMatching(/^baton-edge-b_/),
        }),
      ]),
    );

    writeFileSync(baton.layout.cluster(cluster, 'manifests', 'shared.yaml'), manifest('shared-later'));
    writeFileSync(
      baton.layout.cluster(cluster, 'manifests', 'habit.yaml'),
      readFileSync(baton.layout.cluster(cluster, 'manifests', 'habit.yaml'), 'utf8').replace(
        'habit',
        'habit-later',
      ),
    );
    for (const name of ['shared-later', 'habit-later'])
      await eventually(() => baton.kube(cluster, `${configMaps}/${name}`));
  });

  it('lets a request in flight finish, and loses no write; a kept connection can fail its next request, once', async () => {
    const mix = { streams: 2, eager: 1, paced: 1, fresh: 0, uploading: 0, dozing: 0 };
    const load = await Load.start(baton.endpoint(cluster), mix);
    onTestFinished(() => load.abandon());
    const finishUpload = await beginUpload(baton, cluster);
    const roll = startRoll(baton, cluster, {});
    // The first kept connection to be turned away shows that the old server is about to be stopped.
    await expect.poll(() => load.tally.counts.failures).toBeGreaterThan(0);
    await sleep(1000);
    expect(await finishUpload()).toBe(201);
    expect(await roll.report).toMatchObject({ outcome: 'succeeded', unparked: 2 });
    const clients = (await failedRequests(load)).map((error) => error.split(':')[0]);
    expect(clients).toEqual([...new Set(clients)]);
  });

  it('aborts by name if the new slot has a wrong token, and shows no token', async () => {
    const path = baton.layout.pki(cluster, 'k3s.token');
    const token = readFileSync(path, 'utf8');
    onTestFinished(() => writeFileSync(path, token));
    writeFileSync(path, 'planted-wrong-token');
    const report = await unchanged(() => baton.roll(cluster));
    expect(report).toMatchObject({
      outcome: 'aborted',
      errorCode: 'MemberExited',
      error: expect.stringContaining('encrypted with different token'),
    });
    expect(JSON.stringify(report)).not.toMatch(new RegExp(`planted-wrong-token|${token}`));
  });

  it('rebuilds stale credential files, in a restart', async () => {
    writeFileSync(slotFile('k3s', 'server', 'cred', 'passwd'), 'stale,node,node,k3s:agent\n');
    const { instance } = baton.member(cluster, 'k3s');
    await awaitExit(instance, 0);
    await expect
      .poll(() => baton.member(cluster, 'k3s'))
      .toMatchObject({ ready: true, instance: { pid: expect.not.toBeOneOf([instance.pid]) } });
    await expect.poll(async () => (await baton.status(cluster)).ready).toBe(true);
  });

  it.each([
    [{ k3s: { serviceCidr: '10.50.0.0/16' } }, 'the service range is 10.43.0.0/16'],
    [{ k3s: { clusterCidr: '10.52.0.0/16' } }, 'k3s.clusterCidr is 10.42.0.0/16'],
    [{ args: { k3s: ['--cluster-dns=10.43.0.53'] } }, '--cluster-dns is unset'],
    [{ args: { k3s: ['--vpn-auth=name=tailscale'] } }, '--vpn-auth is not one of'],
    [{ args: { apiserver: ['--etcd-servers-=http://127.0.0.1:1'] } }, 'is not a flag'],
  ])('refuses %j before the new slot starts', async (fields, words) => {
    const { exitCode, stdout } = await unchanged(() =>
      baton.run('apply', '--json', '-f', baton.file({ ...spec, ...fields })),
    );
    expect(exitCode).toBe(1);
    expect(JSON.parse(stdout).report).toMatchObject({
      outcome: 'refused',
      error: expect.stringContaining(words),
    });
  });

  it('aborts with the words of an apiserver that cannot start', async () => {
    const { stdout } = await unchanged(() =>
      baton.run('apply', '--json', '-f', baton.file({ ...spec, args: { apiserver: ['--no-such-flag'] } })),
    );
    expect(JSON.parse(stdout).report).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining('no-such-flag'),
    });
  });

  it.skipIf(cannotRun(onlyOneK3s))('aborts if the new slot runs another version than it said', async () => {
    const dir = baton.layout.path('programs', 'liar');
    onTestFinished(standIns(dir, { k3s: k3s.new.path }, { k3s: whenRun(`real='${k3s.old.path}'`) }));
    const report = await unchanged(() => baton.roll(cluster, { k3s: join(dir, 'k3s') }));
    expect(report).toMatchObject({
      outcome: 'aborted',
      errorCode: 'VersionMismatch',
      toVersion: k3s.old.version,
    });
  });

  it('runs its scheduler with a --config that has only a profile', async () => {
    const path = writeSchedulerConfig(baton.layout.path('files', 'scheduler.yaml'), 'mine');
    await baton.apply({ ...(await baton.json('get', cluster)), args: { scheduler: [`--config=${path}`] } });
    await expectScheduledBy((...request) => baton.kube(cluster, ...request), 'mine');
  });

  it('passes a soak after its last node has gone, although its scheduler then waits for one', async () => {
    expect((await baton.kube(cluster, '/api/v1/nodes')).items).toEqual([]);
    expect(await baton.roll(cluster, { soak: '20s' })).toMatchObject({ outcome: 'succeeded' });
    expect(await holderOf('kube-scheduler')).toBeFalsy();
  });

  it('takes a new port, and serves on the old one until a finalize', async () => {
    const { front: old, slots, activeSlot } = baton.record(cluster);
    const port = await findFreePort();
    await baton.apply({ ...slots[activeSlot].spec, port });
    expect(baton.member(cluster, 'k3s').args).toContain(`--advertise-port=${port}`);
    expect(readFileSync(slotFile('k3s.yaml'), 'utf8')).toContain(`:${port}`);
    expect(await endpointVia(baton, cluster, old)).toEqual([`${old.advertiseAddress}:${port}`]);
    await baton.json('finalize', cluster, '--watch', '0s');
    expect(await knock('127.0.0.1', old.port)).toBe('ECONNREFUSED');
  });

  it('is ejected', async () => {
    const endpoint = baton.endpoint(cluster);
    await eject(baton, cluster);
    await eventually(() => using(new Api(endpoint), (api) => api.json(`${configMaps}/shared-later`)));
  });

  it("is adopted by its DSN and token, and keeps its agents' token and its volumes' place", async () => {
    await baton.up();
    const postgres = await startPostgres(await programsOf('postgres'), 'secret');
    onTestFinished(() => postgres.stop());
    const old = await startByHand(baton.layout.path('old'), k3s.old.path, postgres.dsn('k3s'), [
      '--agent-token=only-for-agents',
      '--secrets-encryption',
    ]);
    onTestFinished(old.stop);
    const volumeConfig = () => old.kube('/api/v1/namespaces/kube-system/configmaps/local-path-config');
    const volumesBefore = (await eventually(volumeConfig)).data;
    await old.kube(configMaps, { method: 'POST', body: { metadata: { name: 'kept' } } });

    const [dsnFile, tokenFile] = [baton.layout.path('dsn'), baton.layout.path('token')];
    writeFileSync(dsnFile, postgres.dsn('k3s'));
    const adopted = {
      ...spec,
      name: 'old',
      version: k3s.old.version,
      port: old.port,
      store: { kind: 'kine', dsnFile },
      args: { k3s: ['--secrets-encryption'] },
    };
    const adopt = (fields) => {
      const file = baton.file({ ...adopted, k3s: { tokenFile: old.tokenFile }, ...fields });
      return baton.run('adopt', 'old', '--json', '--yes', '--stop-command', old.stopCommand, '-f', file);
    };
    writeFileSync(tokenFile, 'another');
    const copyOfToken = (dir) => writeFile(baton.layout.path(dir, 'token'), readFileSync(old.tokenFile));
    writeFile(baton.layout.path('stale', 'agent-token'), 'long-replaced');
    for (const [fields, words] of [
      [{ k3s: { tokenFile } }, 'is not that of the cluster'],
      [{ k3s: { tokenFile: old.tokenFile, serviceCidr: '10.50.0.0/16' } }, 'service range is not'],
      [{ k3s: { tokenFile: copyOfToken('stale') } }, "the agents' token was not found"],
      [{ args: undefined }, 'add --secrets-encryption'],
      [{ version: 'v1.30.1+k3s1' }, `k3s runs ${k3s.old.version}`],
      [{ bindAddress: '192.0.2.77' }, 'cannot listen on 192.0.2.77'],
    ])
      expect(await adopt(fields)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(words) });

    onTestFinished(() => baton.run('delete', 'old', '--purge', '--yes').then(() => {}));
    const { exitCode, all, stdout } = await adopt({ k3s: { tokenFile: copyOfToken('alone') } });
    expect(exitCode, all).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ name: 'old', interruptionSeconds: expect.any(Number) });
    expect((await old.kube(`${configMaps}/kept`)).metadata.name).toBe('kept');
    const agent = await loginWith('only-for-agents', old.port);
    expect((await agent.ask('/v1-k3s/readyz')).status).toBe(200);
    expect((await baton.json('node-config', 'old', 'worker')).files['k3s.token']).toMatch(
      /::node:only-for-agents\n$/,
    );
    expect((await volumeConfig()).data).toEqual(volumesBefore);
  });

  it.skipIf(cannotRun(notRoot))('runs for a user who is not root, on etcd', async () => {
    const other = new Installation();
    const { root } = other.layout;
    const ids = { uid: 65534, gid: 65534 };
    cpSync(join(other.program, '..'), join(root, 'dist'), { recursive: true });
    writeFileSync(join(root, 'package.json'), '{"type":"module"}');
    mkdirSync(join(root, 'programs'));
    await k3sUnderTest(join(root, 'programs'));
    chownSync(root, ids.uid, ids.gid);
    Object.assign(other, { program: join(root, 'dist', 'baton.js'), options: { ...ids, cwd: root } });
    other.configure({ programDirs: [join(root, 'programs')] });
    await other.up();
    onTestFinished(() => other.destroy());
    await other.apply({ ...spec, version: k3s.old.version, store: { kind: 'etcd' } });
    expect(await other.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
    expect((await other.kube(cluster, `${leases}/k3s`)).spec.holderIdentity).toBe('baton-edge-b');
  });
});
