// @module-tag real
// @module-tag offline

import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:https';
import { userInfo } from 'node:os';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { listen } from '../support/basics.ts';
import { addRunningPod, notes, patchStatus, smallStack } from '../support/cluster.ts';
import { startForwardProxy } from '../support/forward-proxy.ts';
import { Installation } from '../support/installation.ts';
import { filesIn, search, startRecording } from '../support/leaks.ts';

const cluster = 'prod';
const password = 'Pr0xy-Sesame-77';
const hooks = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
let baton;
let proxy;
let recording;

const post = (path, body) => baton.kube(cluster, path, { method: 'POST', body });
const failureOf = (request) =>
  request.then(
    () => 'it succeeded',
    ({ message }) => message,
  );
const environmentOf = (name) =>
  readFileSync(`/proc/${baton.member(cluster, name).instance.pid}/environ`, 'utf8').split('\0');

/** Adds a webhook for the ConfigMaps with a new label. Returns the function that says how a write of one ends. */
async function addWebhook(name, clientConfig) {
  const webhook = {
    name: 'hook.example.test',
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    clientConfig,
    objectSelector: { matchLabels: { hook: name } },
    rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'] }],
  };
  await post(hooks, { metadata: { name }, webhooks: [webhook] });
  return () => failureOf(post(notes, { metadata: { generateName: 'hooked-', labels: { hook: name } } }));
}

/** A webhook under a name that only the proxy can reach must be heard. */
async function expectWebhookThroughProxy(name) {
  const [host, authority] = [`${name}.example.test`, baton.layout.path('hook-ca')];
  await ensureCa(authority, 'hook-ca');
  const pem = readFileSync(await issueTo(`${authority}.pem`, authority, { commonName: host, hosts: [host] }));
  const port = await listen(
    createServer({ cert: pem, key: pem }, async (incoming, outgoing) => {
      const { request, ...review } = await json(incoming);
      const response = { uid: request.uid, allowed: false, status: { message: `${name} says no` } };
      outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
    }),
  );
  const caBundle = readFileSync(`${authority}.crt`, 'base64');
  await expect
    .poll(await addWebhook(name, { url: `https://${host}:${port}/`, caBundle }))
    .toContain('says no');
  expect(new Set(proxy.asked.splice(0))).toEqual(new Set([`${host}:${port}`]));
}

describe('on a host with a proxy', () => {
  beforeAll(async () => {
    proxy = await startForwardProxy(`baton:${password}`);
    baton = new Installation();
    baton.configure({ bounds: { watch: '0s' } });
    baton.upFlags = [];
    const none = { HTTPS_PROXY: undefined, http_proxy: undefined, NO_PROXY: undefined, no_proxy: undefined };
    // From Node 22 on, the last one sends Node's own clients to the proxy.
    Object.assign(baton.env, none, {
      https_proxy: proxy.url,
      HTTP_PROXY: proxy.url,
      NODE_USE_ENV_PROXY: '1',
    });
    await baton.up();
    recording = await startRecording(baton.layout);
    await baton.apply({ name: cluster, stack: [...smallStack, 'controllerManager'] });
  });
  afterAll(async () => {
    await recording?.stop();
    await baton?.destroy();
    proxy?.close();
  });

  it('a webhook by URL is called through it, and nothing else has been', async () => {
    await expectWebhookThroughProxy('first');
    expect(environmentOf('etcd').join()).not.toContain(password);
  });

  it('kubelets, pods and Services are dialled directly', async () => {
    const addresses = [{ type: 'InternalIP', address: '203.0.113.10' }];
    await post('/api/v1/nodes', { metadata: { name: 'far' }, status: { addresses } });
    await expect.poll(() => failureOf(addRunningPod(baton, cluster, 'job', 'far'))).toBe('it succeeded');
    const pod = '/api/v1/namespaces/default/pods/job';
    await patchStatus(baton, cluster, pod, { podIP: '198.51.100.7' });
    const headers = { connection: 'Upgrade', upgrade: 'SPDY/3.1' };
    const exec = () =>
      baton.kube(cluster, `${pod}/exec?command=true&stdout=true`, { method: 'POST', headers });
    const unreachable = (address) => `dial tcp ${address}: connect: network is unreachable`;
    expect(await failureOf(baton.kube(cluster, `${pod}/log`))).toContain(unreachable('203.0.113.10:10250'));
    expect(await failureOf(exec())).toContain(unreachable('203.0.113.10:10250'));
    expect(await failureOf(baton.kube(cluster, `${pod}:80/proxy/`))).toContain(
      unreachable('198.51.100.7:80'),
    );
    await baton.kube(cluster, `${pod}?gracePeriodSeconds=0`, { method: 'DELETE' });

    const { spec } = await post('/api/v1/namespaces/default/services', {
      metadata: { name: 'hook' },
      spec: { ports: [{ port: 443 }] },
    });
    await expect
      .poll(await addWebhook('inner', { service: { namespace: 'default', name: 'hook' } }))
      .toContain(unreachable(`${spec.clusterIP}:443`));
    expect(proxy.asked).toEqual([]);
  });

  it('a slot-placer that the supervisor has started again passes it on to the next slot', async () => {
    await baton.kill('slot-placer');
    expect(await baton.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
    await expectWebhookThroughProxy('second');
  });

  it('its password is in no message, command line or log, and only in private files', async () => {
    const secrets = [['password', password]];
    expect(search(secrets, [...recording.messages, ...recording.commandLines()])).toEqual([]);
    const holders = search(secrets, filesIn(baton.layout, '')).map((each) => each.split(' in ')[1]);
    expect(holders).not.toEqual([]);
    for (const path of holders) {
      expect(path).toMatch(/\/units\/[^/]+$/);
      expect(statSync(baton.layout.path(path)).mode & 0o077).toBe(0);
    }
  });

  it('an ejected server keeps it', async () => {
    const { dir } = await baton.json('eject', cluster, '--out', baton.layout.path('out'));
    expect(readFileSync(`${dir}/members/kube-apiserver.sh`, 'utf8')).toMatch(/export HTTPS_PROXY=.*Sesame/);
  });

  it('an install keeps it for a boot with no environment, until an empty value removes it', async () => {
    const install = ['host', 'install', '--runner', 'process', '--account', userInfo().username];
    async function installAndBoot(env) {
      Object.assign(baton.env, env);
      await baton.json(...install);
      await baton.json('down');
      Object.assign(baton.env, { https_proxy: undefined, HTTPS_PROXY: undefined, HTTP_PROXY: undefined });
      await baton.up();
      await expect.poll(async () => (await baton.status(cluster)).ready).toBe(true);
    }
    await installAndBoot({});
    await expectWebhookThroughProxy('third');
    baton.env.HTTPS_PROXY = 'not a proxy';
    expect(await baton.refusal(...install)).toContain("HTTPS_PROXY is not a proxy's URL");
    await installAndBoot({ HTTPS_PROXY: '', HTTP_PROXY: '' });
    expect(environmentOf('kube-apiserver').join()).not.toMatch(/proxy=/i);
  });
});
