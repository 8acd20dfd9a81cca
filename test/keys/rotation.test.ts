// @module-tag real

import { createPublicKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { writeCloudProvider } from '../support/cloud-provider.ts';
import {
  addDeadWebhook,
  addNode,
  eventually,
  patchStatus,
  smallStack,
  unnoticedBy,
} from '../support/cluster.ts';
import { keyNamed, storedObject, writeToEtcd } from '../support/etcd.ts';
import { statusWith, userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { filesIn, search, startRecording } from '../support/leaks.ts';
import { endpointOf } from '../support/remote-load.ts';
import { issued, refusedRotation, statusFor } from './support.ts';

const cluster = 'prod';
const inDefault = '/api/v1/namespaces/default';
const usersKey = keyNamed('users');
let [baton, spec, backup] = [];

const post = (path, body) => baton.kube(cluster, `${inDefault}/${path}`, { method: 'POST', body });
const rotate = (...args) =>
  unnoticedBy(baton.endpoint(cluster), () => baton.json('rotate', cluster, ...args));
const newToken = async () => (await post('serviceaccounts/default/token', { spec: {} })).status.token;
const storedToken = async () =>
  atob((await baton.kube(cluster, `${inDefault}/secrets/robot`)).data?.token ?? '');

/** The names of the keys that the serving server has for Secrets, the one that it writes with first. */
function servingKeys() {
  const flag = baton
    .member(cluster, 'kube-apiserver')
    .args.find((each) => each.includes('encryption-provider'));
  const { providers } = JSON.parse(readFileSync(flag.split('=')[1], 'utf8')).resources[0];
  return providers.flatMap(({ aescbc }) => aescbc?.keys.map(({ name }) => name.replace(/-\d+/, '')) ?? []);
}

beforeAll(async () => {
  baton = new Installation();
  const command = [writeCloudProvider(baton.layout.path('cloud'))];
  baton.configure({ bounds: { watch: '0s', idle: '0s' }, cloudProviders: { example: { command } } });
  await baton.up();
  // The load writes ConfigMaps, so its objects are among those that are rewritten.
  const config = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets', 'configmaps'], providers: [{ aescbc: { keys: [usersKey] } }] }],
  };
  const configFile = userFile(baton, 'encryption.yaml', JSON.stringify(config));
  spec = {
    name: cluster,
    encryption: { configFile },
    stack: ['store', 'front', 'server', 'controllerManager', 'cloudControllerManager'],
  };
  await baton.apply(spec);
  // An adopted cluster names the public key in a flag of its own.
  const key = createPublicKey(readFileSync(baton.layout.pki(cluster, 'service-account.key')));
  const publicKey = userFile(baton, 'sa.pub', key.export({ type: 'spki', format: 'pem' }));
  await baton.apply({ ...spec, args: { apiserver: [`--service-account-key-file=${publicKey}`] } });
  await post('secrets', { metadata: { name: 'kept' }, stringData: { word: 'precious' } });
  const annotations = { 'kubernetes.io/service-account.name': 'default' };
  await post('secrets', {
    metadata: { name: 'robot', annotations },
    type: 'kubernetes.io/service-account-token',
  });
  await eventually(async () => expect(await storedToken()).not.toBe(''));
  backup = await baton.json('backup', cluster);
});
afterAll(() => baton?.destroy());

let oldTokens;

describe('the service-account key', () => {
  it('is replaced with no failed request, and old and new tokens both work', async () => {
    oldTokens = [await newToken(), await storedToken()];
    await addNode(baton, cluster, 'worker-1', 'v1.33.4');
    await post('pods', {
      metadata: { name: 'job' },
      spec: { nodeName: 'worker-1', containers: [{ name: 'job', image: 'none' }] },
    });
    await patchStatus(baton, cluster, `${inDefault}/pods/job`, { phase: 'Running', startTime: new Date() });
    await rotate('service-account');
    for (const token of [...oldTokens, await newToken()])
      expect(await statusWith(baton, cluster, token)).toBe(200);
  });

  it('is dropped only with --force while pods and Secrets need it, and the Secrets then get new tokens', async () => {
    const objection = await refusedRotation(baton, cluster, 'service-account', '--finish');
    expect(objection).toMatch(/the pods default\/job .* the Secrets default\/robot /);
    const fresh = await newToken();
    await rotate('service-account', '--finish', '--force');
    for (const token of oldTokens) expect(await statusWith(baton, cluster, token)).toBe(401);
    expect(await statusWith(baton, cluster, fresh)).toBe(200);
    await eventually(async () => expect(await statusWith(baton, cluster, await storedToken())).toBe(200));
  });
});

describe('the encryption key', () => {
  let recording;

  it('is replaced with no failed request', async () => {
    recording = await startRecording(baton.layout);
    await writeToEtcd(baton, cluster, [storedObject('Secret', 'cold', usersKey)]);
    await rotate('encryption');
    expect(servingKeys()).toEqual(['baton', 'users']);
  });

  it('is kept while an object cannot be rewritten', async () => {
    const removeWebhook = await addDeadWebhook(baton, cluster, '', 'secrets');
    await eventually(() => expect(post('secrets?dryRun=All', { metadata: { name: 'x' } })).rejects.toThrow());
    expect(await refusedRotation(baton, cluster, 'encryption', '--finish')).toContain('secrets/cold');
    expect(servingKeys()).toEqual(['baton', 'users']);
    await removeWebhook();
    await eventually(() => post('secrets?dryRun=All', { metadata: { name: 'x' } }));
  });

  it('is dropped once the objects have been rewritten, and the new key is in no message, log or command line', async () => {
    expect((await rotate('encryption', '--finish')).reencrypted).toBeGreaterThan(2);
    expect(servingKeys()).toEqual(['baton']);
    expect((await baton.kube(cluster, `${inDefault}/secrets/cold`)).metadata.uid).toBe('cold');
    await recording.stop();
    const [, text] = filesIn(baton.layout, `clusters/${cluster}/pki`).find(([path]) =>
      /encryption.*key$/.test(path),
    );
    const places = [...recording.messages, ...recording.commandLines(), ...filesIn(baton.layout, 'logs')];
    expect(search([['the key', JSON.parse(text).secret]], places)).toEqual([]);
  });
});

it('a rehearsal reads the data, and a rollback undoes no rotation', async () => {
  expect(await baton.json('rehearse', cluster)).toMatchObject({ passed: true, unreadable: [] });
  await baton.json('rollback', cluster);
  expect((await baton.json('get', cluster)).args).toBeUndefined();
  expect(servingKeys()).toEqual(['baton']);
  expect(await statusWith(baton, cluster, oldTokens[0])).toBe(401);
});

it('a restore from before reads its data with the retired key, rewrites it, and drops that key again', async () => {
  const { followedBy } = await baton.json('restore', cluster, '--from', backup.name, '--yes');
  for (const token of oldTokens) expect(await statusWith(baton, cluster, token)).toBe(401);
  expect(await baton.client.follow(cluster, followedBy)).toMatchObject({ outcome: 'succeeded' });
  expect(servingKeys()).toEqual(['baton']);
  expect((await baton.kube(cluster, `${inDefault}/secrets/kept`)).data.word).toBe(btoa('precious'));
  await eventually(async () => expect(await statusWith(baton, cluster, await storedToken())).toBe(200));
  expect((await baton.status(cluster)).rotations).toEqual([]);
});

it('a CA rotation that is aborted halfway goes on at the same command, and pods and add-ons get the new CA', async () => {
  const old = await issued(baton, cluster);
  await baton.client.ask('rotate', { cluster, id: 'halfway', of: 'ca' });
  const report = baton.client.follow(cluster, 'halfway');
  await eventually(() =>
    expect(baton.record(cluster).roll).toMatchObject({ id: 'halfway--2', stage: 'placing' }),
  );
  await baton.client.ask('abort', { cluster });
  expect(await report).toMatchObject({
    outcome: 'aborted',
    error: expect.stringContaining('baton rotate prod ca'),
  });
  expect((await baton.status(cluster)).rotations).toEqual([{ of: 'ca', stage: 'accept' }]);
  expect(await refusedRotation(baton, cluster, 'ca', '--finish')).toContain('has stopped halfway');

  const casEnd = async () => Date.parse((await baton.status(cluster)).certificates.authoritiesExpireAt);
  const formerEnd = await casEnd();
  const resumed = await unnoticedBy(old, () => baton.json('rotate', cluster, 'ca', '--local'));
  expect(resumed.rotation).toEqual({ of: 'ca', stage: 'issue' });
  const fresh = await issued(baton, cluster);
  await unnoticedBy(fresh, () => baton.json('rotate', cluster, 'ca', '--finish', '--force'));
  expect([await statusFor(old), await statusFor(fresh)]).toEqual([401, 200]);
  // No CA that the rotation has left, such as the store's, ends as early as the former ones.
  expect(await casEnd()).toBeGreaterThan(formerEnd + 10_000);
  const published = async () =>
    (await baton.kube(cluster, `${inDefault}/configmaps/kube-root-ca.crt`)).data['ca.crt'];
  await eventually(async () => expect(await published()).toBe(baton.endpoint(cluster).ca));
  expect(baton.endpoint(cluster).ca).not.toContain(old.ca);
  const addon = baton.layout.slot(cluster, undefined, 'cloud-controller-manager', 'kubeconfig');
  expect(await statusFor(endpointOf(parse(readFileSync(addon, 'utf8'))), '/api/v1/nodes')).toBe(200);
});

it('a CA rotation on kine ends a credential behind a pass-through front, with no failed request', async () => {
  const name = 'plain';
  await baton.json('delete', cluster);
  await baton.apply({ name, stack: smallStack, store: { kind: 'kine' }, front: 'passthrough' });
  const old = await issued(baton, name);
  await unnoticedBy(old, () => baton.json('rotate', name, 'ca'));
  const fresh = await issued(baton, name);
  await unnoticedBy(fresh, () => baton.json('rotate', name, 'ca', '--finish', '--force'));
  expect([await statusFor(old), await statusFor(fresh)]).toEqual([401, 200]);
});
