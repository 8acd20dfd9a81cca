// @module-tag real

import { mkdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { eventually, smallStack } from '../support/cluster.ts';
import { userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';
import { askVault } from '../support/vault.ts';

const baton = new Installation();
const remote = baton.layout.path('remote');
const config = { bounds: { watch: '0s' }, backupTargets: { disk: { dir: remote } } };
const withVault = [...smallStack, 'vault'];
let postgres;

beforeAll(async () => {
  mkdirSync(remote);
  baton.configure(config);
  await baton.up();
  postgres = await startPostgres(await programsOf('postgres'), 'secret');
});
afterAll(async () => {
  await baton.destroy();
  await postgres?.stop();
});

const write = (cluster, value) =>
  askVault(baton, cluster, 'secret/data/key', { method: 'POST', body: { data: { value } } });
const expectValue = (host, cluster, value) =>
  eventually(async () =>
    expect((await askVault(host, cluster, 'secret/data/key')).data.data).toEqual({ value }),
  );
const restore = (cluster, backup) => baton.json('restore', cluster, '--from', backup, '--yes');
const onUsersPostgres = (name) => ({ kind: 'kine', dsnFile: userFile(baton, name, postgres.dsn(name)) });

it('the vault is restored with the cluster, also on an empty host', async () => {
  const cluster = 'vaulted';
  const backup = { copyTo: 'disk', unencrypted: true };
  await baton.apply({ name: cluster, store: { kind: 'kine' }, stack: withVault, backup });
  await write(cluster, 'before');
  const { name } = await baton.json('backup', cluster);
  await write(cluster, 'after');
  await restore(cluster, name);
  await expectValue(baton, cluster, 'before');

  await baton.json('delete', cluster, '--purge', '--yes');
  const host = await Installation.start(config);
  onTestFinished(() => host.destroy());
  await host.json('restore', cluster, '--from', name, '--yes');
  await expectValue(host, cluster, 'before');
});

describe('the data of a vault that has left the stack', () => {
  it.each([
    ['own', () => ({ kind: 'kine' })],
    ['users', onUsersPostgres],
  ])('is saved before a restore replaces it, on the %s Postgres', async (cluster, storeFor) => {
    const spec = { name: cluster, store: storeFor(cluster), stack: withVault };
    await baton.apply(spec);
    await write(cluster, 'before');
    const { name } = await baton.json('backup', cluster);
    await write(cluster, 'after');
    await baton.apply({ ...spec, stack: smallStack });

    const { backup: saved } = await restore(cluster, name);
    await expectValue(baton, cluster, 'before');
    await restore(cluster, saved);
    await baton.apply(spec);
    await expectValue(baton, cluster, 'after');
    await baton.json('delete', cluster);
  });

  it("moves along from beside the user's Postgres into Baton's", async () => {
    const cluster = 'moving';
    const spec = { name: cluster, store: onUsersPostgres(cluster), stack: withVault };
    await baton.apply(spec);
    await write(cluster, 'kept');
    await baton.apply({ ...spec, stack: smallStack });
    await baton.apply({ ...spec, stack: smallStack, store: { kind: 'kine' } });
    await baton.apply({ ...spec, store: { kind: 'kine' } });
    await expectValue(baton, cluster, 'kept');
  });
});
