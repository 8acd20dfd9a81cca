// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag upstream

import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { newestTested } from '../../shared/contract/support.ts';
import { missingForNode } from '../support/host/kubeadm-node.ts';
import { coreDnsImage, kubeProxyImage, proxyAgentImage } from '../support/host/node-images.ts';
import { notOnPath, whyNoHost } from '../support/host/requirements.ts';
import { missingForIpv6 } from '../support/host/router.ts';
import { cannotRun } from '../support/skips.ts';
import { coreDns, newestKubectl, proxyAgent } from '../support/upstream.ts';
import { pod, web } from './objects.ts';
import { cluster, NodeRig, soon } from './rig.ts';
import { startClient } from './workloads/client.ts';
import { workloadsImage } from './workloads/image.ts';
import { startWebhook } from './workloads/webhook.ts';

const obstacle = whyNoHost([...missingForNode(), ...missingForIpv6(), ...notOnPath('openssl')]);
const network = { podCidr: '10.244.0.0/16,fd00:244::/56', serviceCidr: '10.96.0.0/12,fd00:96::/112' };
const newPort = 7443;
const rig = new NodeRig();
let client;
let firstCertificates;

/** Each node's client certificate and serving certificate. */
const certificates = () =>
  Promise.all(
    rig.nodes.flatMap((node) =>
      ['client', 'server'].map(async (kind) => {
        const { stdout } = await node.run(['cat', `/var/lib/kubelet/pki/kubelet-${kind}-current.pem`]);
        return new X509Certificate(stdout);
      }),
    ),
  );

async function dialsWebhookDirectly() {
  const { podIP } = (await rig.get('pod', 'webhook')).status;
  return (await rig.control.run('ss', ['-Htn', 'state', 'established', 'dst', podIP])).stdout !== '';
}

const agents = async () =>
  (await rig.get('pods', '-n', 'kube-system')).items
    .filter(({ metadata }) => metadata.name.startsWith('konnectivity-agent'))
    .map(({ metadata, status }) => [metadata.name, status.containerStatuses?.[0].restartCount]);

/** Does `work` under the clients on the control host and those in a pod. */
async function unnoticed(what, work) {
  await rig.unnoticed(work);
  console.log(`${what}: none has failed of`, await client.expectUnharmed());
}

describe.skipIf(cannotRun(obstacle))('a dual-stack cluster with a webhook in a pod', () => {
  beforeAll(async () => {
    await rig.start({
      // The kubelets then renew their certificates all through these tests.
      spec: {
        version: newestTested,
        network,
        args: { controllerManager: ['--cluster-signing-duration=3m'] },
      },
      images: [
        coreDnsImage(coreDns),
        proxyAgentImage(proxyAgent),
        kubeProxyImage(newestTested),
        workloadsImage,
      ],
      kubectl: newestKubectl,
    });
    await rig.join();
    firstCertificates = await soon(certificates);
  });
  afterAll(() => rig.destroy());
  beforeEach(({ onTestFailed }) => onTestFailed(() => rig.explain()));

  it("has a Service's name lead to a pod on the other node, by both of its addresses", async () => {
    await rig.kubectl.apply(
      pod('visitor', rig.nodes[0]),
      ...web(rig.nodes[1], { ipFamilyPolicy: 'RequireDualStack' }),
    );
    const [v4, v6] = (await rig.get('service', 'web')).spec.clusterIPs;
    const inPod = (...command) =>
      soon(() => rig.kubectl('exec', 'visitor', '--', 'timeout', '3', ...command));
    for (const host of [v4, `[${v6}]`]) expect(await inPod('wget', '-qO-', `http://${host}`)).toBe('node-2');
    const answer = await inPod('nslookup', 'web.default.svc.cluster.local');
    for (const address of [v4, v6]) expect(answer).toContain(address);
  });

  it('calls the webhook directly while it has no tunnel', async () => {
    await startWebhook(rig, rig.nodes[1]);
    client = await startClient(rig, rig.nodes[0], ['keptAlive', 'fresh', 'kubelet', 'service']);
    await client.expectUnharmed();
    expect(await dialsWebhookDirectly()).toBe(true);
  });

  it('loses no request as the tunnel is turned on', async () => {
    await unnoticed('tunnel on', () => rig.change({ network: { ...network, tunnel: true } }));
    expect(await dialsWebhookDirectly()).toBe(false);
  });

  it("loses no request and no tunnel to a change of the front's port", async () => {
    const before = await agents();
    expect(before).toHaveLength(2);
    await unnoticed('new port', () => rig.change({ port: newPort }));
    expect(await agents()).toEqual(before);
  });

  it('loses no request and no tunnel to a CA rotation', async () => {
    const before = await agents();
    await unnoticed('new CA', () => rig.baton.json('rotate', cluster, 'ca', '--now'));
    expect(await agents()).toEqual(before);
  });

  it("outlives its nodes' first certificates, with no binding or approval made by hand", async () => {
    const expiry = Math.max(...firstCertificates.map(({ validTo }) => Date.parse(validTo)));
    await soon(() => expect(Date.now()).toBeGreaterThan(expiry), 200_000);
    for (const { validTo } of await certificates()) expect(Date.parse(validTo)).toBeGreaterThan(Date.now());
    for (const name of ['visitor', 'web'])
      expect(await rig.kubectl('exec', name, '--', 'hostname')).toBe(name);
    await client.expectUnharmed();
  });

  it('loses no request as the tunnel is turned off', async () => {
    await unnoticed('tunnel off', async () => {
      await rig.change({ network });
      await soon(async () => expect(await agents()).toEqual([]));
    });
    expect(await dialsWebhookDirectly()).toBe(true);
  });
});
