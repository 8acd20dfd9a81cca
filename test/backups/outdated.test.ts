// @module-tag real
// Restores of a backup whose settings have changed since.

import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { smallStack } from '../support/cluster.ts';
import { encryptionWith, keyNamed } from '../support/etcd.ts';
import { userFile } from '../support/identity.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';

const baton = new Installation();
const remote = baton.layout.path('remote');
const secrets = '/api/v1/namespaces/default/secrets';
const plain = { copyTo: 'disk', unencrypted: true };
let postgres;

beforeAll(async () => {
  mkdirSync(remote);
  baton.configure({ bounds: { watch: '0s' }, backupTargets: { disk: { dir: remote } } });
  await baton.up();
  postgres = await startPostgres(await programsOf('postgres'), 'secret');
});
afterAll(async () => {
  await baton.destroy();
  await postgres?.stop();
});

const restore = (cluster, backup) => baton.json('restore', cluster, '--from', backup, '--yes');
const purge = (cluster) => baton.json('delete', cluster, '--purge', '--yes');
const keyFile = (...names) => userFile(baton, 'encryption.yaml', encryptionWith(...names.map(keyNamed)));

it("a new host saves the user's database with the version and the keys that last wrote it, and keeps the latest policy", async () => {
  const cluster = 'users';
  const store = { kind: 'kine', dsnFile: userFile(baton, 'dsn', postgres.dsn(cluster)) };
  const spec = { name: cluster, stack: smallStack, store, encryption: { configFile: keyFile('first') } };
  await baton.apply({ ...spec, backup: plain });
  const { name } = await baton.json('backup', cluster);
  const latest = { ...plain, keep: 90 };
  keyFile('second', 'first');
  await baton.apply({ ...spec, backup: latest, version: versions.old });
  await baton.json('roll', cluster);
  await baton.json('backup', cluster);
  await baton.json('roll', cluster, '--to', versions.new);
  await baton.kube(cluster, secrets, { method: 'POST', body: { metadata: { name: 'late' } } });
  await purge(cluster);
  rmSync(spec.encryption.configFile);

  const { backup: saved, version } = await restore(cluster, name);
  expect(version).toBe(versions.old);
  expect((await baton.json('get', cluster)).backup).toEqual(latest);
  expect((await baton.kube(cluster, secrets)).items).toEqual([]);
  expect(await restore(cluster, saved)).toMatchObject({ toVersion: versions.new });
  expect((await baton.kube(cluster, secrets)).items).toMatchObject([{ metadata: { name: 'late' } }]);
  await purge(cluster);
});

it('a new host copies nothing in plain if the backups have been encrypted since', async () => {
  const spec = { name: 'sealed', stack: smallStack };
  await baton.apply({ ...spec, backup: plain });
  const { name } = await baton.json('backup', spec.name);
  const encryptTo = [await identityToRecipient(await generateIdentity())];
  await baton.apply({ ...spec, backup: { copyTo: 'disk', encryptTo } });
  await baton.json('backup', spec.name);
  await purge(spec.name);

  expect((await restore(spec.name, name)).warnings).toEqual([
    expect.stringContaining('no backup is copied to disk'),
  ]);
  const { path } = await baton.json('backup', spec.name);
  expect(readdirSync(join(remote, spec.name))).not.toContain(basename(path));
  await purge(spec.name);
});

it('a backup fails while the file with the encryption keys is gone, and a restore brings that back', async () => {
  const [cluster, path] = ['flagged', keyFile('first')];
  await baton.apply({
    name: cluster,
    stack: smallStack,
    args: { apiserver: [`--encryption-provider-config=${path}`] },
  });
  const { name } = await baton.json('backup', cluster);
  renameSync(path, `${path}.lost`);
  expect(await baton.refusal('backup', cluster)).toContain(`${path}, which has the encryption keys, is gone`);
  await restore(cluster, name);
  expect(await baton.json('backup', cluster)).toMatchObject({ cause: 'manual' });
});
