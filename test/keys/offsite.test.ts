// @module-tag real
// A store of the user's outlives the host, so the key that encrypts its data must too.

import { cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { smallStack } from '../support/cluster.ts';
import { encryptionWith, keyNamed } from '../support/etcd.ts';
import { userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';
import { refusedRotation } from './support.ts';

const cluster = 'prod';
let [baton, postgres, spec, early, outage] = [];

beforeAll(async () => {
  baton = new Installation();
  outage = baton.layout.path('outage');
  const command = ['/bin/sh', '-c', `test ! -e ${outage}`];
  baton.configure({ bounds: { watch: '0s' }, backupTargets: { away: { command } } });
  await baton.up();
  postgres = await startPostgres(await programsOf('postgres'), 'planted');
  spec = {
    name: cluster,
    stack: smallStack,
    store: { kind: 'kine', dsnFile: userFile(baton, 'dsn', postgres.dsn(cluster)) },
    encryption: { configFile: userFile(baton, 'encryption.yaml', encryptionWith(keyNamed('users'))) },
  };
  await baton.apply(spec);
  const { name, path } = await baton.json('backup', cluster);
  early = baton.layout.path('files', 'shelf', name);
  cpSync(path, early, { recursive: true });
});
afterAll(async () => {
  await baton?.destroy();
  await postgres?.stop();
});

it('a new encryption key is not used until it has been copied off the host', async () => {
  expect(await refusedRotation(baton, cluster, 'encryption')).toContain('backup.copyTo');
  await baton.apply({ ...spec, backup: { copyTo: 'away', unencrypted: true } });
  writeFileSync(outage, '');
  expect(await baton.refusal('rotate', cluster, 'encryption')).toContain('safe off the host');
  expect((await baton.status(cluster)).rotations).toEqual([{ of: 'encryption', stage: 'accept' }]);
  rmSync(outage);
  await baton.json('rotate', cluster, 'encryption');
  expect((await baton.status(cluster)).rotations).toEqual([{ of: 'encryption', stage: 'issue' }]);
});

it('a recovery from a backup that lacks that key is refused', async () => {
  await baton.json('delete', cluster, '--purge', '--yes');
  expect(await baton.refusal('recover', cluster, '--from', early)).toContain('name a later backup');
  expect(existsSync(baton.layout.pki(cluster, 'client-ca.key'))).toBe(false);
});
