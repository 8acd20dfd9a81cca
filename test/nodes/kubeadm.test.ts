// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag ci

import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { missingForNode } from '../support/host/kubeadm-node.ts';
import { kubectlProgram } from '../support/host/kubectl.ts';
import { missingForKubelet } from '../support/host/kubelet.ts';
import { coreDnsImage, kubeProxyImage, packagedCoreDns } from '../support/host/node-images.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';
import { pod, web } from './objects.ts';
import { cluster, NodeRig, soon } from './rig.ts';

const obstacle = whyNoHost([
  ...missingForNode(),
  ...kubectlProgram.missing(),
  ...packagedCoreDns.missing(),
  ...(await missingForKubelet(versions.old)),
]);

const rig = new NodeRig();
const fetchPage = () => rig.kubectl('exec', 'visitor', '--', 'timeout', '3', 'wget', '-qO-', 'http://web');

describe.skipIf(cannotRun(obstacle))('two hosts with kubeadm', () => {
  beforeAll(() =>
    rig.start({
      spec: { version: versions.old, network: {} },
      images: [coreDnsImage(packagedCoreDns), ...Object.values(versions).map(kubeProxyImage)],
      config: { bounds: { watch: '0s' } },
    }),
  );
  afterAll(() => rig.destroy());
  beforeEach(({ onTestFailed }) => onTestFailed(() => rig.explain()));

  it('cannot join with a token that has expired', async () => {
    const { command, token, expiresAt } = await rig.baton.json('join-token', cluster, '--ttl', '5s');
    const [node] = rig.nodes;
    const [, , apiServerEndpoint] = command;
    const caCertHashes = [command[command.indexOf('--discovery-token-ca-cert-hash') + 1]];
    // kubeadm would go on trying for five minutes, and only a file can shorten that.
    const config = {
      apiVersion: 'kubeadm.k8s.io/v1beta4',
      kind: 'JoinConfiguration',
      discovery: { bootstrapToken: { apiServerEndpoint, token, caCertHashes } },
      timeouts: { discovery: '2s', kubernetesAPICall: '2s' },
    };
    await node.host.write('/run/join.yaml', JSON.stringify(config));
    await sleep(Date.parse(expiresAt) - Date.now() + 1000);
    const { exitCode, all } = await node.kubeadm(['kubeadm', 'join', '--config=/run/join.yaml'], {
      reject: false,
    });
    expect(exitCode).not.toBe(0);
    expect(all).toMatch(/could not find a JWS signature .* for token ID/);
    expect((await rig.get('nodes')).items).toEqual([]);
  });

  it('join by the command that join-token prints, and get a pod range each', async () => {
    await rig.join();
    const { items } = await rig.get('nodes');
    expect(items.map(({ spec }) => spec.podCIDR).sort()).toEqual(['10.244.0.0/24', '10.244.1.0/24']);
  });

  it("let a pod on one node reach a Service on the other by the Service's name", async () => {
    await rig.kubectl.apply(pod('visitor', rig.nodes[0]), ...web(rig.nodes[1]));
    expect(await soon(fetchPage)).toBe('node-2');
  });

  it('serve exec with certificates that Baton approved, and that the server verifies', async () => {
    const serving = await rig.get('csr', '--field-selector=spec.signerName=kubernetes.io/kubelet-serving');
    const issued = serving.items.filter(({ status }) => status.certificate).map(({ spec }) => spec.username);
    expect(new Set(issued)).toEqual(new Set(['system:node:node-1', 'system:node:node-2']));
    const { stdout } = await rig.control.run('ps', ['-ww', '-o', 'args=', '-C', 'kube-apiserver']);
    expect(stdout).toContain('--kubelet-certificate-authority=');
    for (const name of ['visitor', 'web'])
      expect(await rig.kubectl('exec', name, '--', 'hostname')).toBe(name);
  });

  it("are told the front's address for the keys that sign their pods' tokens", async () => {
    const discovery = JSON.parse(await rig.kubectl('get', '--raw=/.well-known/openid-configuration'));
    const { port } = rig.baton.record(cluster).front;
    expect(discovery.jwks_uri).toBe(`https://${rig.address}:${port}/openid/v1/jwks`);
  });

  it('get the new kube-proxy after an upgrade', async () => {
    expect(await rig.kubeProxyVersions()).toEqual([versions.old, versions.old]);
    const report = await rig.baton.json('roll', cluster, '--to', versions.new, '--now');
    expect(report).toMatchObject({ outcome: 'succeeded', nodes: 2, nodeReadyTransitions: [] });
    await soon(async () => expect(await rig.kubeProxyVersions()).toEqual([versions.new, versions.new]));
    expect(await fetchPage()).toBe('node-2');
  });

  it('follow the upgrade with `kubeadm upgrade node`', async () => {
    await rig.upgradeNode(rig.nodes[0], versions.new);
    expect(await soon(fetchPage)).toBe('node-2');
  });
});
