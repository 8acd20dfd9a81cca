// @module-tag real
// @module-tag offline

import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { slotApi } from '../../shared/host/access.ts';
import { using } from '../../shared/kube/api.ts';
import { sleep } from '../../shared/system/time.ts';
import { writeFile } from '../support/basics.ts';
import { addNode, eventually, startRoll } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { loginWith, startAgent } from '../support/k3s/agent.ts';
import { k3sUnderTest } from '../support/k3s.ts';
import { cannotRun } from '../support/skips.ts';

const cluster = 'edge';
const podAddress = '10.42.0.7';
const [group, aggregated] = ['metrics.example.test', '/apis/metrics.example.test/v1'];
const page = { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: `${group}/v1`, resources: [] };
const apiServices = '/apis/apiregistration.k8s.io/v1/apiservices';
let baton;
let k3s;
let agent;

const kube = (...request) => baton.kube(cluster, ...request);
const post = (path, body) => kube(path, { method: 'POST', body });
const inSlot = (slot, ...segments) => baton.layout.slot(cluster, slot, 'k3s', ...segments);
const bundleFor = (node) => baton.json('node-config', cluster, node, '--address', '192.0.2.50');
const serverToken = () => readFileSync(baton.layout.pki(cluster, 'k3s.token'), 'utf8');
const answerTo = async (token) =>
  (await (await loginWith(token, baton.record(cluster).front.port)).ask('/v1-k3s/readyz')).status;
const availability = async () => (await kube(`${apiServices}/v1.${group}`)).status.conditions;
const corednsImage = async () =>
  (await kube('/apis/apps/v1/namespaces/kube-system/deployments/coredns')).spec.template.spec.containers[0]
    .image;
const usersFiles = ['a', 'b'].flatMap((slot) => [
  [slot, 'storage/pvc-1_default_db/rows'],
  [slot, 'server/static/charts/mine.tgz'],
]);

async function addAggregatedApi() {
  const [metadata, ports] = [{ name: 'metrics' }, [{ port: 443 }]];
  await post('/api/v1/namespaces/default/services', { metadata, spec: { ports } });
  await post('/api/v1/namespaces/default/endpoints', {
    metadata,
    subsets: [{ addresses: [{ ip: podAddress }], ports }],
  });
  const service = { namespace: 'default', name: 'metrics' };
  await post(apiServices, {
    metadata: { name: `v1.${group}` },
    spec: {
      group,
      version: 'v1',
      service,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  });
  await eventually(async () => expect(await availability()).toMatchObject([{ status: 'True' }]));
}

const obstacle = process.env.BATON_TEST_K3S && "the stand-in's agent cannot join a real k3s";

describe.skipIf(cannotRun(obstacle))('k3s with an agent (the stand-ins)', () => {
  beforeAll(async () => {
    baton = new Installation();
    k3s = await k3sUnderTest(baton.layout.path('programs'));
    // No watch delays a report, and a roll that waited for a stream would outlast its test.
    baton.configure({ programDirs: [baton.layout.path('programs')], bounds: { watch: '1ms', stop: '10m' } });
    await baton.up();
    await baton.apply({ name: cluster, distribution: 'k3s', version: k3s.old.version });
    agent = await startAgent(await bundleFor('worker'), { version: k3s.old.version, podAddress, page });
    await addAggregatedApi();
    for (const file of usersFiles) writeFile(inSlot(...file), 'precious');
  });
  afterAll(() => {
    agent?.stop();
    return baton?.destroy();
  });

  it("gives an agent a token of its own, with the hash of the cluster's CA", async () => {
    const bundle = await bundleFor('worker');
    expect(bundle.files['k3s.token']).toBe(readFileSync(inSlot('a', 'server/agent-token'), 'utf8'));
    expect(bundle.files['k3s.token']).toMatch(/^K10[0-9a-f]{64}::node:/);
    expect(JSON.stringify(bundle)).not.toContain(serverToken());
  });

  it('has new volumes made outside its state directory', async () => {
    const { data } = await kube('/api/v1/namespaces/kube-system/configmaps/local-path-config');
    expect(JSON.parse(data['config.json']).nodePathMap[0].paths).toEqual(['/var/lib/rancher/k3s/storage']);
  });

  it('plans for the programs that k3s unpacks', async () => {
    const { checks } = await baton.json('plan', cluster);
    const [, megabytes] = /about (\d+) MB/.exec(checks.find(({ name }) => name === 'disk').message);
    expect(megabytes * 2 ** 20).toBeGreaterThan(statSync(inSlot('a', 'data/current/bin/k3s')).size);
  });

  it('reaches pods through both slots before the commit, and an abort leaves the add-ons as they were', async () => {
    const before = [await availability(), await corednsImage()];
    const roll = startRoll(baton, cluster, { k3s: k3s.new.path, pause: true });
    await roll.reached('^paused');
    const seen = [];
    try {
      for (let looks = 0; looks < 10; looks++, await sleep(200))
        for (const slot of ['a', 'b'])
          seen.push(
            (await using(slotApi(baton.layout, baton.record(cluster), slot), (api) => api.fetch(aggregated)))
              .status,
          );
    } finally {
      await baton.json('abort', cluster);
    }
    expect(await roll.report).toMatchObject({ outcome: 'aborted' });
    expect.soft(new Set(seen)).toEqual(new Set([200]));
    expect([await availability(), await corednsImage()]).toEqual(before);
  });

  it('reports a roll once the tunnel is back, and the agent drops no connection to the new slot', async () => {
    const image = await corednsImage();
    // Like a tunnel, this connection's client has spoken last, and no handler will answer it.
    const stream = connect(baton.endpoint(cluster)).on('error', () => {});
    await once(stream, 'session');
    stream.write('GET');
    const report = await baton.roll(cluster, { k3s: k3s.new.path });
    expect(await kube('/api/v1/nodes/worker/proxy/healthz')).toEqual(page);
    expect(report.outcome).toBe('succeeded');
    expect((report.warnings ?? []).filter((warning) => warning.includes('take-over'))).toEqual([]);
    await expect.poll(() => kube(aggregated)).toEqual(page);
    await expect.poll(corednsImage).not.toBe(image);
    expect(agent.dropped).toBe(0);
    expect(existsSync(inSlot('a', 'data/current'))).toBe(false);
  });

  it("keeps the servers' token working in a cluster without an agent token, and hands out another", async () => {
    rmSync(baton.layout.pki(cluster, 'k3s-agent.token'));
    expect(await baton.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
    expect(await answerTo(serverToken())).toBe(200);

    const tokenFor = async (node) => (await bundleFor(node)).files['k3s.token'];
    const token = await tokenFor('second');
    expect(token).toMatch(/^K10[0-9a-f]{64}::[a-z0-9]{6}\.[a-z0-9]{16}\n$/);
    await expect.poll(() => answerTo(token)).toBe(200);
    expect(await tokenFor('third')).toBe(token);
  });

  it('names a Ready agent whose tunnel does not come back', async () => {
    await addNode(baton, cluster, 'cut-off', k3s.new.version);
    expect(await baton.roll(cluster)).toMatchObject({
      outcome: 'succeeded',
      warnings: expect.arrayContaining([
        expect.stringMatching(/no tunnel leads to 1 of the Ready agents: cut-off$/),
      ]),
    });
  });

  it("has kept the users' files in both slots, and a purge keeps the volumes and nothing else", async () => {
    for (const file of usersFiles) expect(readFileSync(inSlot(...file), 'utf8')).toBe('precious');
    await baton.json('delete', cluster, '--purge', '--yes');
    const dir = baton.layout.cluster(cluster);
    const left = readdirSync(dir, { recursive: true }).filter((file) => statSync(join(dir, file)).isFile());
    expect(left.sort()).toEqual(['a', 'b'].map((slot) => `slots/${slot}/k3s/storage/pvc-1_default_db/rows`));
  });
});
