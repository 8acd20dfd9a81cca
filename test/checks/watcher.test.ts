// @module-tag real
// @module-tag offline

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Observation, takeBaseline } from '../../services/tenant-watcher/observation.ts';
import { advertisedOf } from '../../shared/host/record.ts';
import { Api } from '../../shared/kube/api.ts';
import { mirror } from '../../shared/kube/mirror.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { addNode, patchStatus, startRoll } from '../support/cluster.ts';
import { exampleFile } from '../support/examples.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
let baton;

beforeAll(async () => {
  baton = await Installation.start();
  await baton.json('apply', '-f', exampleFile(baton, 'kubernetes'));
  await addNode(baton, cluster, 'worker', versions.old);
});
afterAll(() => baton?.destroy());

/** A stand-in for a network that forgets its connections: they stay open, and carry nothing more. */
async function lossyPath() {
  const endpoint = baton.endpoint(cluster);
  const pairs = [];
  const path = { refusing: false, refusedAt: [] };
  const proxy = createServer((client) => {
    if (path.refusing) return path.refusedAt.push(performance.now()) && client.destroy();
    const server = connect(endpoint.port, endpoint.host);
    for (const socket of [client, server]) socket.on('error', () => {});
    client.pipe(server).pipe(client);
    pairs.push([client, server]);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    proxy.close();
    for (const socket of pairs.flat()) socket.destroy();
  });
  return Object.assign(path, {
    api: new Api({ ...endpoint, port: proxy.address().port }),
    silence: () => pairs.map(([client, server]) => server.unpipe(client)),
  });
}

const setReady = (status) =>
  patchStatus(baton, cluster, '/api/v1/nodes/worker', { conditions: [{ type: 'Ready', status }] });

describe('a watch that goes silent', () => {
  it('is given up, tried again with longer and longer pauses, and then shows what it missed', async () => {
    const path = await lossyPath();
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const seen = [];
    void mirror(path.api, '/api/v1/nodes', stop.signal, {
      changed: (all) => seen.push(all.get('worker').status.conditions[0].status),
    });
    await expect.poll(() => seen).toEqual(['True']);
    await sleep(500);
    path.silence();
    path.refusing = true;
    await setReady('False');

    await expect.poll(() => path.refusedAt.length).toBeGreaterThanOrEqual(5);
    // A timer is never early, so this holds on a slow machine too.
    expect(path.refusedAt[4] - path.refusedAt[3]).toBeGreaterThan(1500);
    expect(seen.at(-1)).toBe('True');
    path.refusing = false;
    await expect.poll(() => seen.at(-1)).toBe('False');
  });

  it('is reported as blind, also if the roll ends before the silence is noticed', async () => {
    const path = await lossyPath();
    const baseline = await takeBaseline(path.api, new AbortController().signal);
    const observation = new Observation(path.api, baseline, [advertisedOf(baton.record(cluster))], false);
    await expect.poll(() => observation.listed).toBe(true);
    await sleep(500);
    path.silence();
    await setReady('True');
    await observation.finish();
    const { blindSeconds, nodeReadyTransitions } = observation.findings({});
    expect(blindSeconds).toBeGreaterThan(0);
    expect(nodeReadyTransitions).toMatchObject([{ node: 'worker', from: 'False', to: 'True' }]);
  });

  it("shows in a roll's report, where a healthy roll has none", async () => {
    expect(await baton.roll(cluster, { watch: '2s' })).toMatchObject({
      outcome: 'succeeded',
      blindSeconds: 0,
    });
    const roll = startRoll(baton, cluster, { watch: '3s' });
    await roll.reached('^watching');
    const { instance } = baton.member(cluster, 'kube-apiserver');
    signalProcess(instance, 'SIGSTOP');
    const report = await roll.report.finally(() => signalProcess(instance, 'SIGCONT'));
    expect(report.blindSeconds).toBeGreaterThanOrEqual(5);
  });
});
