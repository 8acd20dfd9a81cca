// @module-tag real

import { afterAll, beforeAll, expect, it } from 'vitest';
import { addDeadWebhook, eventually, smallStack, unnoticed } from '../support/cluster.ts';
import { readFromEtcd } from '../support/etcd.ts';
import { Installation, versions } from '../support/installation.ts';

const networking = '/apis/networking.k8s.io/v1';
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
});
afterAll(() => baton?.destroy());

/** 1.33 stores an IPAddress as v1beta1, and 1.34 as v1. */
function addAddress(cluster, name) {
  const body = {
    metadata: { name },
    spec: { parentRef: { group: 'example.test', resource: 'things', name: 'one' } },
  };
  return baton.kube(cluster, `${networking}/ipaddresses`, { method: 'POST', body });
}

async function storedAs(cluster, name) {
  return /networking\.k8s\.io\/(v\d\w*)/.exec(
    await readFromEtcd(baton, cluster, `/registry/ipaddresses/${name}`),
  )[1];
}

const hashOf = async (cluster) =>
  (await baton.kube(cluster, networking)).resources.find(({ name }) => name === 'ipaddresses')
    .storageVersionHash;

function addPolicy(cluster) {
  const body = { metadata: { name: 'one' }, spec: { podSelector: {} } };
  return baton.kube(cluster, `${networking}/namespaces/default/networkpolicies`, { method: 'POST', body });
}

it('an upgrade rewrites the objects whose storage version has changed, and no others', {
  tags: 'ci',
}, async () => {
  const name = 'plain';
  await baton.apply({ name, stack: smallStack });
  await addAddress(name, '192.0.2.10');
  await addPolicy(name);
  await addDeadWebhook(baton, name, 'networking.k8s.io', 'networkpolicies');
  expect(await storedAs(name, '192.0.2.10')).toBe('v1beta1');

  await unnoticed(baton, name, async () => {
    expect(await baton.roll(name, { version: versions.new })).toMatchObject({ outcome: 'succeeded' });
    await eventually(() => expect(baton.record(name).storage.minor).toBe('1.34'));
  });
  expect(await storedAs(name, '192.0.2.10')).toBe('v1');
  await baton.json('delete', name, '--purge', '--yes');
});

it('after a reversible upgrade that waits for the finalize, since the server stores and says that it stores as before', async () => {
  const name = 'reversible';
  await baton.apply({ name, stack: smallStack });
  const before = await hashOf(name);
  expect(await baton.roll(name, { version: versions.new, reversible: true })).toMatchObject({
    outcome: 'succeeded',
  });
  await addAddress(name, '192.0.2.10');
  expect([await hashOf(name), await storedAs(name, '192.0.2.10')]).toEqual([before, 'v1beta1']);

  await baton.json('finalize', name);
  await eventually(async () => expect(await storedAs(name, '192.0.2.10')).toBe('v1'));
  await baton.json('delete', name, '--purge', '--yes');
});

it('after a restore every resource but the workloads is looked at, and a webhook that refuses shows in the status and stops the next minor', async () => {
  const name = 'restored';
  await baton.apply({ name, stack: smallStack });
  const policy = await addPolicy(name);
  const removeWebhook = await addDeadWebhook(baton, name, 'networking.k8s.io', 'networkpolicies');
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'none' }] } };
  await baton.kube(name, '/apis/apps/v1/namespaces/default/deployments', {
    method: 'POST',
    body: { metadata: { name: 'web' }, spec: { selector: { matchLabels: labels }, template } },
  });
  const removeWorkloadsWebhook = await addDeadWebhook(baton, name, 'apps', 'deployments');
  await baton.json('restore', name, '--from', (await baton.json('backup', name)).name, '--yes');

  const rewriting = {
    left: ['networkpolicies.networking.k8s.io'],
    problem: expect.stringContaining('deny.example.test'),
  };
  await eventually(async () => expect(await baton.status(name)).toMatchObject({ ready: true, rewriting }));
  expect(await baton.roll(name, { version: versions.new })).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining('storageVersions: networkpolicies.networking.k8s.io may be stored'),
  });

  await removeWebhook();
  await removeWorkloadsWebhook();
  expect(await baton.roll(name, { version: versions.new })).toMatchObject({ outcome: 'succeeded' });
  const { items } = await baton.kube(name, `${networking}/networkpolicies`);
  expect(items[0].metadata).toEqual(policy.metadata);
});
