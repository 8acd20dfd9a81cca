// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag upstream

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { missingForNode } from '../support/host/kubeadm-node.ts';
import { coreDnsImage, kubeProxyImage, proxyAgentImage } from '../support/host/node-images.ts';
import { notOnPath, whyNoHost } from '../support/host/requirements.ts';
import { cannotRun } from '../support/skips.ts';
import { coreDns, newestKubectl, nodeVersions, proxyAgent } from '../support/upstream.ts';
import { pod, web } from './objects.ts';
import { cluster, NodeRig, soon } from './rig.ts';
import { startClient } from './workloads/client.ts';
import { workloadsImage } from './workloads/image.ts';
import { metricsServerImage, metricsServerOn } from './workloads/metrics-server.ts';
import { startWebhook } from './workloads/webhook.ts';

const [from, to] = nodeVersions;
const rig = new NodeRig();
let client;

/** Runs a command that rolls, with an exec that is open from before the roll until the new slot serves. */
async function rollWithOpenExec(verb, ...flags) {
  const exec = rig.kubectl.start(['exec', '--stdin', 'web', '--', 'cat']);
  async function say(word) {
    exec.child.stdin.write(`${word}\n`);
    await expect.poll(() => exec.output).toContain(word);
  }
  await say('before');
  const roll = rig.baton.run(verb, cluster, ...flags, '--json');
  let events = '';
  roll.stderr.on('data', (chunk) => {
    events += chunk;
  });
  await soon(() => expect(roll.exitCode !== null || events.includes('retiring'), events).toBe(true), 300_000);
  expect(events).toContain('retiring');
  await say('after');
  // The old slot stays until the exec ends.
  exec.child.stdin.end();
  expect(await exec.child).toMatchObject({ exitCode: 0, all: 'before\nafter' });
  return JSON.parse((await roll).stdout);
}

describe.skipIf(cannotRun(whyNoHost([...missingForNode(), ...notOnPath('openssl')])))(
  'two nodes with a tunnel, one of them behind NAT',
  () => {
    beforeAll(() =>
      rig.start({
        spec: { version: from, network: { tunnel: true }, idle: { bound: '0s' } },
        images: [
          ...[coreDnsImage(coreDns), proxyAgentImage(proxyAgent), ...[from, to].map(kubeProxyImage)],
          ...[workloadsImage, metricsServerImage],
        ],
        nat: true,
        kubectl: newestKubectl,
      }),
    );
    afterAll(() => rig.destroy());
    beforeEach(({ onTestFailed }) => onTestFailed(() => rig.explain()));

    it('join by kubeadm, and a pod on one reaches a Service on the other by its name', async () => {
      await rig.join();
      await rig.kubectl.apply(pod('visitor', rig.nodes[0]), ...web(rig.nodes[1]));
      const url = 'http://web.default.svc.cluster.local';
      expect(
        await soon(() => rig.kubectl('exec', 'visitor', '--', 'timeout', '3', 'wget', '-qO-', url)),
      ).toBe('node-2');
    });

    it('serve exec on the hidden node, although the control host reaches neither its kubelet nor its pods', async () => {
      const reaches = async (address, port) =>
        !(
          await rig.control.run('timeout', ['3', 'bash', '-c', `: </dev/tcp/${address}/${port}`], {
            reject: false,
          })
        ).failed;
      const [open, hidden] = rig.nodes.map(({ addresses }) => addresses[0]);
      expect(await reaches(open, 10250)).toBe(true);
      expect(await reaches(hidden, 10250)).toBe(false);
      expect(await reaches((await rig.get('pod', 'web')).status.podIP, 8080)).toBe(false);
      const { stdout: peers } = await rig.control.run('ss', ['-Htn', 'state', 'established']);
      expect(peers).toContain(open);
      expect(peers).not.toContain(hidden);
      expect(await rig.kubectl('exec', 'web', '--', 'hostname')).toBe('web');
    });

    it('run metrics-server from the manifests directory, and it measures both nodes and their pods', async () => {
      const dir = rig.baton.layout.path('clusters', cluster, 'manifests');
      mkdirSync(dir, { recursive: true });
      const documents = metricsServerOn(rig.nodes[1]).map((object) => stringify(object));
      writeFileSync(join(dir, 'metrics-server.yaml'), documents.join('---\n'));
      await soon(async () => {
        expect(await rig.kubectl('top', 'nodes')).toMatch(/node-1 +\d+m.*\nnode-2 +\d+m/);
        expect(await rig.kubectl('top', 'pods')).toMatch(/visitor +\d+m.*\nweb +\d+m/);
      });
    });

    it('run a webhook on the hidden node, and a client whose writes need the webhook', async () => {
      await startWebhook(rig, rig.nodes[1]);
      client = await startClient(rig, rig.nodes[0], ['keptAlive', 'fresh', 'metrics', 'kubelet', 'service']);
      await client.expectUnharmed();
    });

    it.each([
      { command: ['roll', '--to', to, '--reversible'], server: to, kubeProxy: from },
      { command: ['rollback'], server: from, kubeProxy: from },
      { command: ['roll', '--to', to, '--reversible'], server: to, kubeProxy: from },
      { command: ['finalize'], server: to, kubeProxy: to },
    ])('lose no request to baton $command.0', async ({ command, server, kubeProxy }) => {
      const report = await rig.unnoticed(async () => {
        const report = await rollWithOpenExec(...command);
        await soon(async () => expect(await rig.kubeProxyVersions()).toEqual([kubeProxy, kubeProxy]));
        return report;
      });
      expect(report).toMatchObject({
        outcome: 'succeeded',
        toVersion: server,
        nodeReadyTransitions: [],
        watchesEnded: 0,
        streamsCut: 0,
      });
      expect(JSON.parse(await rig.kubectl('get', '--raw=/version')).gitVersion).toBe(server);
      console.log(`${command.join(' ')}: none has failed of`, await client.expectUnharmed());
    });

    it('have restarted no container', async () => {
      const { items } = await rig.get('pods', '--all-namespaces');
      const restarted = items.filter(({ status }) =>
        status.containerStatuses.some((each) => each.restartCount > 0),
      );
      expect(restarted.map(({ metadata }) => metadata.name)).toEqual([]);
    });

    it('follow the upgrade with `kubeadm upgrade node`', async () => {
      for (const node of rig.nodes) await rig.upgradeNode(node, to);
      await soon(async () => expect(await rig.kubectl('exec', 'web', '--', 'hostname')).toBe('web'));
    });
  },
);
