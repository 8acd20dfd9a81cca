// @module-tag real
// Restores that meet a rotation.

import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { addNode, patchStatus, smallStack } from '../support/cluster.ts';
import { encryptionWith, keyNamed } from '../support/etcd.ts';
import { userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';
import { refusedRotation } from './support.ts';

const inDefault = '/api/v1/namespaces/default';
const baton = new Installation();
const outage = baton.layout.path('outage');
let postgres;

beforeAll(async () => {
  const command = ['/bin/sh', '-c', `test ! -e ${outage}`];
  baton.configure({ bounds: { watch: '0s', idle: '0s' }, backupTargets: { away: { command } } });
  await baton.up();
  postgres = await startPostgres(await programsOf('postgres'), 'planted');
});
afterAll(async () => {
  await baton.destroy();
  await postgres?.stop();
});

const post = (cluster, path, body) => baton.kube(cluster, `${inDefault}/${path}`, { method: 'POST', body });
const keyFile = (name) => userFile(baton, `${name}.yaml`, encryptionWith(keyNamed(name)));
const byFlag = (name) => ({ apiserver: [`--encryption-provider-config=${keyFile(name)}`] });

/** The names of the keys that the serving server has for Secrets. */
function servingKeys(cluster) {
  const flag = baton
    .member(cluster, 'kube-apiserver')
    .args.find((each) => each.includes('encryption-provider'));
  const { providers } = JSON.parse(readFileSync(flag.split('=')[1], 'utf8')).resources[0];
  return providers.flatMap(({ aescbc }) => aescbc.keys.map(({ name }) => name));
}

async function restoreAndRekey(cluster, backup) {
  const { followedBy } = await baton.json('restore', cluster, '--from', backup, '--yes');
  expect(await baton.client.follow(cluster, followedBy)).toMatchObject({ outcome: 'succeeded' });
}

it("data under a key that the user had dropped by hand is rewritten with Baton's", async () => {
  const cluster = 'dropped';
  const args = byFlag('first');
  await baton.apply({ name: cluster, stack: smallStack, args });
  await post(cluster, 'secrets', { metadata: { name: 'early' } });
  const { name } = await baton.json('backup', cluster);
  await baton.kube(cluster, `${inDefault}/secrets/early`, { method: 'DELETE' });
  userFile(baton, 'first.yaml', encryptionWith(keyNamed('second')));
  await baton.json('roll', cluster);
  await baton.json('rotate', cluster, 'encryption');
  await baton.json('rotate', cluster, 'encryption', '--finish');
  const present = servingKeys(cluster);

  userFile(baton, 'first.yaml', 'damaged');
  await restoreAndRekey(cluster, name);
  expect(servingKeys(cluster)).toEqual(present);
  expect((await baton.kube(cluster, `${inDefault}/secrets/early`)).kind).toBe('Secret');
  await baton.json('delete', cluster);
});

it('data is not rewritten with a key that has not left the host yet', async () => {
  const cluster = 'offsite';
  await baton.apply({
    name: cluster,
    stack: smallStack,
    store: { kind: 'kine', dsnFile: userFile(baton, 'dsn', postgres.dsn(cluster)) },
    encryption: { configFile: keyFile('users') },
    backup: { copyTo: 'away', unencrypted: true },
  });
  const { name } = await baton.json('backup', cluster);
  await baton.json('rotate', cluster, 'encryption');
  await baton.json('rotate', cluster, 'encryption', '--finish');
  const copied = servingKeys(cluster);
  writeFileSync(outage, '');
  expect(await baton.refusal('rotate', cluster, 'encryption')).toContain('safe off the host');

  await restoreAndRekey(cluster, name);
  expect(servingKeys(cluster)).toEqual(copied);
  rmSync(outage);
  await baton.json('delete', cluster);
});

it("a service-account rotation that is restored from its own backup has a fixed time for the pods' tokens", async () => {
  const cluster = 'tokens';
  await baton.apply({ name: cluster, stack: smallStack });
  await addNode(baton, cluster, 'worker-1', 'v1.33.4');
  await post(cluster, 'serviceaccounts', { metadata: { name: 'default' } });
  const containers = [{ name: 'job', image: 'none' }];
  await post(cluster, 'pods', { metadata: { name: 'job' }, spec: { nodeName: 'worker-1', containers } });
  await patchStatus(baton, cluster, `${inDefault}/pods/job`, { phase: 'Running', startTime: new Date() });
  await baton.json('rotate', cluster, 'service-account');
  const [{ name, path }] = await baton.json('backups', cluster);
  const shelved = baton.layout.path('files', 'shelf', name);
  cpSync(path, shelved, { recursive: true });
  await baton.json('delete', cluster, '--purge', '--yes');

  await baton.json('restore', cluster, '--from', shelved, '--yes');
  const renewedBy = async () =>
    /renewed their tokens by ([^)]+)/.exec(
      await refusedRotation(baton, cluster, 'service-account', '--finish'),
    )[1];
  expect(await renewedBy()).toBe(await renewedBy());
});
