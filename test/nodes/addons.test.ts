// @module-tag real
// @module-tag offline

// What Baton keeps in a cluster, with Node objects in place of kubelets.
import { X509Certificate } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Api, using } from '../../shared/kube/api.ts';
import { Installation, versions } from '../support/installation.ts';
import { kubeletRequest } from './requests.ts';

const network = {
  podCidr: '10.50.0.0/16, fd00:50::/56',
  serviceCidr: '10.60.0.0/16,fd00:60::/112',
  dnsDomain: 'prod.internal',
  imageRepository: 'registry.example.com/k8s',
};
const file = { name: 'prod', network, advertiseAddress: '198.51.100.1' };
const inSystem = (group, what) => `${group}/namespaces/kube-system/${what}`;
const at = {
  proxy: inSystem('/apis/apps/v1', 'daemonsets/kube-proxy'),
  dns: inSystem('/apis/apps/v1', 'deployments/coredns'),
  dnsService: inSystem('/api/v1', 'services/kube-dns'),
  map: (name) => inSystem('/api/v1', `configmaps/${name}`),
  requests: '/apis/certificates.k8s.io/v1/certificatesigningrequests',
};
let baton;

const kube = (path, options) => baton.kube('prod', path, options);
const find = (path) =>
  kube(path).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
const edit = (path, body) =>
  kube(path, { method: 'PATCH', headers: { 'content-type': 'application/merge-patch+json' }, body });
const imageAt = async (path) => (await find(path))?.spec.template.spec.containers[0].image;
const problems = async () => (await baton.status('prod')).addonProblems;

async function addNode(name, address, kubeletVersion = versions.old) {
  const status = { addresses: [{ type: 'InternalIP', address }], nodeInfo: { kubeletVersion } };
  await kube('/api/v1/nodes', { method: 'POST', body: { metadata: { name }, status } });
}

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', addonResync: '2s' } });
  await baton.apply(file);
});
afterAll(() => baton?.destroy());

describe('the network', { tags: 'ci' }, () => {
  it('gives a node its ranges, and the cluster CoreDNS and kube-proxy from the named registry', async () => {
    await addNode('one', '198.51.100.11');
    await expect
      .poll(async () => (await kube('/api/v1/nodes/one')).spec.podCIDRs)
      .toEqual(['10.50.0.0/24', 'fd00:50::/64']);
    await expect.poll(() => imageAt(at.proxy)).toBe(`registry.example.com/k8s/kube-proxy:${versions.old}`);
    await expect.poll(() => imageAt(at.dns)).toMatch(/^registry\.example\.com\/k8s\/coredns\/coredns:v/);
    expect((await kube(at.dnsService)).spec.clusterIP).toBe('10.60.0.10');
    expect((await kube(at.map('coredns'))).data.Corefile).toContain('kubernetes prod.internal ');
    expect(await problems()).toEqual([]);
  });

  it('puts back what is deleted or changed, but leaves the settings that are the user’s to edit', async () => {
    await edit(at.map('coredns'), { data: { Corefile: 'mine' } });
    await edit(at.dns, { spec: { replicas: 5, template: { spec: { dnsPolicy: 'ClusterFirst' } } } });
    await kube(at.proxy, { method: 'DELETE' });
    await expect.poll(() => find(at.proxy)).toBeDefined();
    await expect.poll(async () => (await kube(at.dns)).spec.template.spec.dnsPolicy).toBe('Default');
    expect((await kube(at.dns)).spec.replicas).toBe(5);
    expect((await kube(at.map('coredns'))).data.Corefile).toBe('mine');
    expect(await problems()).toEqual([]);
  });

  it('refuses another range, and the loss of the network', async () => {
    const refusal = (other) => baton.refusal('apply', '-f', baton.file({ ...file, network: other }));
    expect(await refusal({ ...network, podCidr: '10.51.0.0/16,fd00:50::/56' })).toContain(
      'network.podCidr is fixed for the life of prod',
    );
    expect(await refusal(undefined)).toContain('set `dns: false` and `kubeProxy: false`');
  });
});

describe('manifests', { tags: 'ci' }, () => {
  function write(name, text) {
    const path = baton.layout.cluster('prod', 'manifests', name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  }
  const settings = '/api/v1/namespaces/shop/configmaps/settings';
  const shop = (colour) => `
apiVersion: v1
kind: ConfigMap
metadata: { name: settings, namespace: shop }
data: { colour: ${colour} }
---
apiVersion: example.com/v1
kind: Widget
metadata: { name: first }
spec: { mode: 0644, enabled: yes }
`;
  const foundations = `
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: widgets.example.com }
    spec:
      group: example.com
      scope: Namespaced
      names: { kind: Widget, plural: widgets }
      versions:
        - name: v1
          served: true
          storage: true
          schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
`;

  it('are applied in any order, as kubectl would read them, and kept', async () => {
    write('a.yaml', shop('red'));
    write('deep/z.yml', foundations);
    await expect
      .poll(async () => (await find('/apis/example.com/v1/namespaces/default/widgets/first'))?.spec)
      .toEqual({ mode: 0o644, enabled: true });
    await kube(settings, { method: 'DELETE' });
    await expect.poll(async () => (await find(settings))?.data).toEqual({ colour: 'red' });
    write('a.yaml', shop('blue'));
    await expect.poll(async () => (await kube(settings)).data).toEqual({ colour: 'blue' });
    await expect.poll(problems).toEqual([]);
  });

  it('show in the status if they do not apply, and leave their objects when they go', async () => {
    rmSync(baton.layout.cluster('prod', 'manifests', 'a.yaml'));
    write('broken.yaml', 'kind: [');
    write('secret.yaml', 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {pin: 987654}');
    write(
      'taken.yaml',
      'apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: kube-proxy, namespace: kube-system}',
    );
    write('wrong.yaml', '\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {port: 80}');
    await expect
      .poll(problems)
      .toEqual([
        expect.stringMatching(/^manifests\/broken.yaml: line 1: this is not YAML/),
        expect.stringMatching(
          /^manifests\/secret.yaml: line 1: Secret s: the server answered \d+, and `kubectl/,
        ),
        expect.stringContaining('`network.kubeProxy: false`'),
        expect.stringMatching(
          /^manifests\/wrong.yaml: line 2: Service web: .*\.spec\.port: field not declared/,
        ),
      ]);
    expect((await baton.run('status', 'prod')).stdout).toMatch(/add-on problem +manifests\/broken.yaml/);
    expect(await find(settings)).toBeDefined();
  });
});

describe("nodes' certificates", { tags: 'ci' }, () => {
  async function ask(name, node, names) {
    const spec = {
      request: btoa(await kubeletRequest(node, names)),
      signerName: `kubernetes.io/${names ? 'kubelet-serving' : 'kube-apiserver-client-kubelet'}`,
      usages: ['digital signature', names ? 'server auth' : 'client auth'],
    };
    const headers = { 'impersonate-user': `system:node:${node}`, 'impersonate-group': 'system:nodes' };
    await kube(at.requests, { method: 'POST', headers, body: { metadata: { name }, spec } });
  }
  const statusOf = async (name) => (await kube(`${at.requests}/${name}`)).status;

  it("are approved for serving only under the node's own names", async () => {
    await addNode('liar', file.advertiseAddress, 'v1.30.2');
    await ask('stolen', 'liar', ['liar', file.advertiseAddress]);
    await ask('foreign', 'one', ['one', '198.51.100.99']);
    await ask('own', 'one', ['one', '198.51.100.11']);
    await expect.poll(async () => (await statusOf('own')).certificate).toBeDefined();
    const { subjectAltName } = new X509Certificate(atob((await statusOf('own')).certificate));
    expect(subjectAltName).toBe('DNS:one, IP Address:198.51.100.11');
    await expect
      .poll(async () => (await problems()).filter((each) => each.startsWith('node ')).sort())
      .toEqual([
        expect.stringContaining('"198.51.100.1" names the API server'),
        expect.stringContaining('"198.51.100.99" is not among the names and addresses of the node'),
      ]);
    expect([await statusOf('stolen'), await statusOf('foreign')]).toEqual([{}, {}]);
    expect(baton.member('prod', 'kube-apiserver').args.join()).toContain('--kubelet-certificate-authority=');
  });

  it('are renewed for clients with no binding by hand, and listed as credentials', async () => {
    await ask('renewal', 'one');
    await expect
      .poll(() => baton.json('credentials', 'prod'))
      .toMatchObject([{ user: 'system:node:one', requestedBy: 'system:node:one', state: 'valid' }]);
  });
});

describe('join-token', { tags: 'ci' }, () => {
  const whoAmI = (token) =>
    using(new Api({ ...baton.endpoint('prod'), identity: undefined }), (api) =>
      api.fetch('/apis/authentication.k8s.io/v1/selfsubjectreviews', {
        method: 'POST',
        headers: { authorization: `Bearer ${token}` },
        body: {},
      }),
    );

  it('gives a token that works until it expires, and the settings that kubeadm reads', async () => {
    const { command, token, expiresAt } = await baton.json('join-token', 'prod', '--ttl', '10m');
    expect(command.slice(0, 3)).toEqual([
      'kubeadm',
      'join',
      `198.51.100.1:${baton.record('prod').front.port}`,
    ]);
    expect(Date.parse(expiresAt) - Date.now()).toBeLessThanOrEqual(600_000);
    expect((await whoAmI(token)).body).toContain('system:bootstrappers:kubeadm:default-node-token');
    expect(parse((await kube(at.map('kubelet-config'))).data.kubelet)).toMatchObject({
      clusterDNS: ['10.60.0.10'],
      clusterDomain: 'prod.internal',
      serverTLSBootstrap: true,
    });
    expect(await baton.refusal('join-token', 'prod', '--ttl', '0s')).toContain('none lasts for ever');
  });
});

describe('a new minor', () => {
  const kubeadmVersion = async () =>
    parse((await kube(at.map('kubeadm-config'))).data.ClusterConfiguration).kubernetesVersion;

  it('is blocked by the nodes that status and plan name', { tags: 'ci' }, async () => {
    expect((await baton.json('status', 'prod')).nodes.filter(({ program }) => program === 'kubelet')).toEqual(
      [
        { program: 'kubelet', version: 'v1.30.2', count: 1, nodes: ['liar'], blocks: '1.34' },
        { program: 'kubelet', version: versions.old, count: 1, nodes: ['one'] },
      ],
    );
    expect(await baton.refusal('plan', 'prod', '--to', versions.new)).toMatch(
      /kubelet +v1.30.2 +1 +blocks 1.34 +liar/,
    );
    await kube('/api/v1/nodes/liar', { method: 'DELETE' });
  });

  it('is not held up by bad manifests, and takes kube-proxy with it only when it has ended', async () => {
    const seen = [];
    const look = ({ phase }) => ['placing', 'committing'].includes(phase) && seen.push(imageAt(at.proxy));
    expect(await baton.roll('prod', { version: versions.new }, look)).toMatchObject({ outcome: 'succeeded' });
    expect(new Set(await Promise.all(seen))).toEqual(
      new Set([`registry.example.com/k8s/kube-proxy:${versions.old}`]),
    );
    await expect.poll(() => imageAt(at.proxy)).toContain(versions.new);
    await expect.poll(kubeadmVersion).toBe(versions.new);
  });
});

it('removes an add-on that is turned off', async () => {
  await baton.apply({ ...file, version: versions.new, network: { ...network, dns: false } });
  await expect.poll(() => Promise.all([at.dns, at.dnsService].map(find))).toEqual([undefined, undefined]);
  expect(await find(at.proxy)).toBeDefined();
});
