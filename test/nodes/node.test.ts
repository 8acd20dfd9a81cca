// @module-tag real
// @module-tag offline
// @module-tag root

import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { missingForContainerd, startContainerd } from '../support/host/containerd.ts';
import { TestHost } from '../support/host/host.ts';
import { image } from '../support/host/image.ts';
import { HostedInstallation } from '../support/host/installation.ts';
import { kubectlFor, kubectlProgram } from '../support/host/kubectl.ts';
import { missingForKubelet, startKubelet, stopKubelet } from '../support/host/kubelet.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';

const obstacle = whyNoHost([
  ...missingForContainerd(),
  ...kubectlProgram.missing(),
  ...(await missingForKubelet(versions.old)),
]);

const addresses = { control: '198.51.100.1', worker: '198.51.100.2' };
const joinDir = '/var/lib/joined here';
let control;
let worker;
let baton;
let kubectl;

const get = async (...args) => JSON.parse(await kubectl('get', ...args, '--output=json'));
const phaseOf = async (pod) => (await get('pod', pod)).status.phase;
const readiness = async () =>
  (await get('node', 'worker-1')).status.conditions.find(({ type }) => type === 'Ready');

/** Runs a pod that works until `endPod`. The scheduler has to place it. */
async function runPod(
  name,
  script = `echo ${name} started; until [ -e /signals/${name} ]; do sleep 0.2; done`,
) {
  const container = {
    name: 'job',
    image,
    imagePullPolicy: 'Never',
    command: ['sh', '-c', script],
    stdin: true,
    volumeMounts: [{ name: 'signals', mountPath: '/signals' }],
  };
  const spec = {
    hostNetwork: true,
    restartPolicy: 'OnFailure',
    containers: [container],
    volumes: [{ name: 'signals', hostPath: { path: '/run/signals', type: 'DirectoryOrCreate' } }],
  };
  const file = join(control.dir, `${name}.json`);
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec }));
  await kubectl('create', '--filename', file);
  await expect.poll(() => phaseOf(name), { interval: 500 }).toBe('Running');
}

const endPod = (name) => worker.run('touch', [`/run/signals/${name}`]);

async function containerOf(pod) {
  const [{ containerID, restartCount, state }] = (await get('pod', pod)).status.containerStatuses;
  return { containerID, restartCount, state };
}

async function expectExecAndLogs(pod) {
  expect(await kubectl('exec', pod, '--', 'echo', 'inside')).toBe('inside');
  expect(await kubectl('logs', pod)).toBe(`${pod} started`);
}

function startRoll(...flags) {
  const command = baton.run('roll', 'prod', ...flags, '--json');
  let events = '';
  command.stderr.on('data', (chunk) => {
    events += chunk;
  });
  return { events: () => events, report: command.then(({ stdout }) => JSON.parse(stdout)) };
}

describe.skipIf(cannotRun(obstacle))('a real kubelet on another host', () => {
  beforeAll(async () => {
    control = await TestHost.start('control');
    worker = await TestHost.start('worker');
    await control.link(addresses.control, worker, addresses.worker);
    baton = new HostedInstallation(control);
    baton.configure({ bounds: { watch: '2s' } });
    await baton.up();
    await baton.apply({ name: 'prod', bindAddress: undefined });
    kubectl = await kubectlFor(baton, 'prod');
    await startContainerd(worker);
  });

  afterAll(async () => {
    await Promise.all([worker?.destroy(), control?.destroy()]).finally(() => baton?.destroy());
  });

  beforeEach(({ onTestFailed }) => {
    onTestFailed(() => console.error(worker.logs()));
  });

  it('joins through the advertised address with what node-config gave, and runs a pod', {
    tags: 'ci',
  }, async () => {
    const out = join(control.dir, 'worker-1');
    const given = await baton.json(
      'node-config',
      'prod',
      'worker-1',
      '--out',
      out,
      '--address',
      addresses.worker,
    );
    expect(given).toMatchObject({
      server: `https://${addresses.control}:${baton.record('prod').front.port}`,
      warnings: [],
    });
    await worker.run('cp', ['-a', out, joinDir]);
    rmSync(out, { recursive: true });
    await startKubelet(worker, versions.old, join(joinDir, 'start.sh'));

    await expect.poll(readiness, { interval: 500 }).toMatchObject({ status: 'True' });
    await runPod('long-job');
    await expectExecAndLogs('long-job');
  });

  it("serves with a certificate from the cluster's CA, and not to the anonymous", async () => {
    const ask = `fetch('https://${addresses.worker}:10250/pods').then(({ status }) => console.log('%s', status))`;
    const env = { NODE_EXTRA_CA_CERTS: baton.layout.pki('prod', 'server-ca.crt'), NO_COLOR: '1' };
    expect((await control.run(process.execPath, ['-e', ask], { env })).stdout).toBe('401');
  });

  it('renews its client certificate by itself', async () => {
    // Each set of files has a directory of its own for that, so that new files count after a revocation.
    const { id } = (await baton.json('credentials', 'prod')).find(
      ({ user, requestedBy }) => user.startsWith('system:node:') && requestedBy !== user,
    );
    const renewed = join(joinDir, `renewed-${id}`, 'kubelet-client-current.pem');
    await expect
      .poll(async () => (await worker.run('test', ['-s', renewed], { reject: false })).exitCode)
      .toBe(0);
  });

  describe('after an upgrade that waited for its pod until the bound', () => {
    let before;
    let report;

    it('has been Ready throughout', async () => {
      before = { container: await containerOf('long-job'), ready: await readiness() };
      const roll = startRoll('--to', versions.new, '--idle-bound', '3s', '--watch', '5s');
      report = await roll.report;
      expect(roll.events()).toContain('idling: pods are working: default/long-job.');
      expect(report).toMatchObject({
        outcome: 'succeeded',
        fromVersion: versions.old,
        toVersion: versions.new,
        nodes: 1,
        idleDeferred: true,
        nodeReadyTransitions: [],
      });
      expect(JSON.parse(await kubectl('get', '--raw=/version')).gitVersion).toBe(versions.new);
    });

    it('renews its lease', async () => {
      const renewedAt = async () =>
        Date.parse((await get('lease', 'worker-1', '--namespace=kube-node-lease')).spec.renewTime);
      await expect.poll(renewedAt, { interval: 500 }).toBeGreaterThan(Date.parse(report.oldStoppedAt));
    });

    it('serves exec and logs', () => expectExecAndLogs('long-job'));

    it('runs a new pod', async () => {
      await runPod('new-job');
      await expectExecAndLogs('new-job');
      await endPod('new-job');
      await expect.poll(() => phaseOf('new-job'), { interval: 500 }).toBe('Succeeded');
    });

    // After the new pod, which shows that the kubelet's reports are getting through.
    it('still runs the same container, and is Ready since the same time', async () => {
      expect(await containerOf('long-job')).toEqual({ ...before.container, restartCount: 0 });
      const { lastTransitionTime } = before.ready;
      expect(await readiness()).toMatchObject({ status: 'True', lastTransitionTime });
    });
  });

  it('lets a roll go on before its bound, when the pod ends', async () => {
    const roll = startRoll('--idle-bound', '1h', '--watch', '2s');
    await expect.poll(roll.events).toContain('idling: pods are working: default/long-job.');
    expect(roll.events()).not.toContain('placing');
    await endPod('long-job');
    expect(await roll.report).toMatchObject({
      outcome: 'succeeded',
      idleDeferred: false,
      nodeReadyTransitions: [],
    });
    expect(await phaseOf('long-job')).toBe('Succeeded');
  });

  it('stays Ready through a CA rotation, first with its old files and then with new ones', async () => {
    await runPod('witness');
    const before = { container: await containerOf('witness'), ready: await readiness() };
    const rotate = (...flags) => ['rotate', 'prod', 'ca', '--now', ...flags];
    const leaseOf = async () => (await get('lease', 'worker-1', '--namespace=kube-node-lease')).spec;
    async function expectNodeWorks() {
      const since = Date.now();
      await expect
        .poll(async () => Date.parse((await leaseOf()).renewTime), { interval: 500 })
        .toBeGreaterThan(since);
      await expectExecAndLogs('witness');
    }

    expect((await baton.json(...rotate())).legs).toMatchObject([
      { nodeReadyTransitions: [] },
      { nodeReadyTransitions: [] },
    ]);
    await expectNodeWorks();
    expect(await baton.refusal(...rotate('--finish'))).toContain('the nodes worker-1');

    const out = join(control.dir, 'worker-1');
    await baton.json('node-config', 'prod', 'worker-1', '--out', out, '--address', addresses.worker);
    await worker.run('cp', ['-a', `${out}/.`, joinDir]);
    await stopKubelet(worker);
    await startKubelet(worker, versions.old, join(joinDir, 'start.sh'));
    // A kubelet that has just started renews its lease before it knows its pods.
    await expect
      .poll(() => kubectl('get', '--raw', '/api/v1/nodes/worker-1/proxy/pods'), { interval: 500 })
      .toContain('witness');
    await expectNodeWorks();
    const [{ id }] = await baton.json('credentials', 'prod');
    kubectl = await kubectlFor(baton, 'prod');
    await baton.json('revoke', 'prod', id);

    expect(await baton.json(...rotate('--finish'))).toMatchObject({ nodeReadyTransitions: [] });
    await expectNodeWorks();
    expect(await containerOf('witness')).toEqual(before.container);
    const { lastTransitionTime } = before.ready;
    expect(await readiness()).toMatchObject({ status: 'True', lastTransitionTime });
  });

  it('behind a terminating front, exec, attach, port-forward and logs -f live through a roll, which waits for them', async () => {
    await baton.apply(
      { name: 'prod', bindAddress: undefined, version: versions.new, front: 'terminate' },
      '--now',
    );
    await runPod('parrot', 'nc -ll -p 7000 -e cat & while read line; do  echo "$line"; done');
    const streams = [
      kubectl.start(['exec', '-i', 'parrot', '--', 'cat']),
      kubectl.start(['exec', '-i', 'parrot', '--', 'cat'], { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: 'false' }),
      kubectl.start(['attach', '-i', 'parrot']),
    ];
    const logs = kubectl.start(['logs', '--follow', 'parrot']);
    const forward = kubectl.start(['port-forward', 'parrot', '7001:7000']);
    await expect.poll(() => forward.output).toContain('Forwarding from 127.0.0.1:7001');
    async function say(word) {
      for (const { child } of streams) child.stdin.write(`${word}\n`);
      for (const each of [...streams, logs]) await expect.poll(() => each.output).toContain(word);
      const talk = `exec 3<>/dev/tcp/127.0.0.1/7001; echo ${word} >&3; head -n 1 <&3`;
      expect((await control.run('timeout', ['10', 'bash', '-c', talk])).stdout).toBe(word);
    }

    await say('before');

    const roll = startRoll('--now', '--watch', '2s');
    await expect.poll(roll.events).toContain('retiring');
    await sleep(5000);
    await say('after');
    expect(roll.events()).not.toContain('watching');
    expect(await kubectl('exec', 'parrot', '--', 'echo', 'green')).toBe('green');

    await Promise.all([...streams, logs, forward].map((each) => each.stop()));
    expect(await roll.report).toMatchObject({
      outcome: 'succeeded',
      streamsCut: 0,
      nodeReadyTransitions: [],
    });
  });
});
