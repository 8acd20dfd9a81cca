// @module-tag real

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { markKey } from '../../shared/control-plane/stores/contents.ts';
import { addNotes, eventually, notesIn, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { editRecord, reboot } from '../support/records.ts';

const baton = new Installation();
const { layout } = baton;
const etcdOf = (cluster) => layout.cluster(cluster, 'etcd');

beforeAll(async () => {
  await baton.up();
  await baton.apply({ name: 'other', stack: smallStack });
  await baton.json('delete', 'other');
  await baton.apply({ name: 'prod', stack: smallStack });
  await addNotes(baton, 'prod', 'kept');
});
afterAll(() => baton.destroy());

async function etcdctl(...args) {
  const { programs, ports } = baton.record('prod').shared;
  const [ca, identity] = ['store-ca.crt', 'store.pem'].map((file) => layout.pki('prod', file));
  const flags = [
    `--endpoints=127.0.0.1:${ports.etcd}`,
    `--cacert=${ca}`,
    `--cert=${identity}`,
    `--key=${identity}`,
  ];
  return (await execa(programs.etcdctl.path, [...flags, ...args])).stdout;
}

async function expectDown(cluster, why) {
  await expect
    .poll(() => baton.record(cluster).trouble?.failure)
    .toMatchObject({ code: 'WrongStore', message: expect.stringContaining(why) });
  expect(baton.member(cluster, 'kube-apiserver')).toBeUndefined();
  expect(await baton.status(cluster)).toMatchObject({ ready: false, message: expect.stringContaining(why) });
}

const expectBack = (cluster) =>
  eventually(async () => expect(await notesIn(baton, cluster)).toEqual(['kept']));

it('a cluster has one id in its record, its store and its backups, and all that a restore needs', async () => {
  const { id, shared } = baton.record('prod');
  expect(id).toMatch(/^[0-9a-f-]{36}$/);
  expect(await etcdctl('get', markKey)).toContain(id);
  expect(existsSync(shared.programs.etcdutl.path)).toBe(true);
  const { path } = await baton.json('backup', 'prod');
  expect(JSON.parse(readFileSync(join(path, 'manifest.json'), 'utf8'))).toMatchObject({ id });
});

it("it does not start on an empty directory, nor on another cluster's data, and says why", async () => {
  await reboot(baton, () => {
    renameSync(etcdOf('prod'), layout.path('volume'));
    mkdirSync(etcdOf('prod'));
  });
  await expectDown('prod', 'is empty or gone');
  expect(readdirSync(etcdOf('prod'))).toEqual([]);

  await reboot(baton, () => renameSync(etcdOf('other'), etcdOf('prod')));
  await expectDown('prod', 'holds another cluster: other');
  expect(await baton.refusal('backup', 'prod')).toContain("does not have this cluster's id");

  await reboot(baton, () => {
    renameSync(etcdOf('prod'), etcdOf('other'));
    renameSync(layout.path('volume'), etcdOf('prod'));
  });
  await expectBack('prod');
  await expect.poll(() => baton.record('prod').trouble).toBeUndefined();
});

it('nor on a store whose objects are gone, until it is restored', async () => {
  await etcdctl('del', '--prefix', '/registry/namespaces/');
  await reboot(baton);
  await expectDown('prod', 'is empty');
  expect(await baton.json('restore', 'prod', '--yes')).toMatchObject({ outcome: 'succeeded' });
  await expectBack('prod');
});

it('a cluster from before ids gets one while it runs, and its earlier backups restore', async () => {
  await editRecord(baton, 'prod', async (record) => {
    record.id = undefined;
    rmSync(layout.pki('prod', 'cluster.id'));
    await etcdctl('del', markKey);
  });
  const earlier = await baton.json('backup', 'prod');
  const { pid } = baton.member('prod', 'kube-apiserver').instance;
  await expect.poll(() => existsSync(layout.pki('prod', 'cluster.id'))).toBe(true);
  const { id } = baton.record('prod');
  expect(baton.member('prod', 'kube-apiserver').instance.pid).toBe(pid);

  expect(await baton.json('restore', 'prod', '--from', earlier.name, '--yes')).toMatchObject({
    outcome: 'succeeded',
  });
  expect(await etcdctl('get', markKey)).toContain(id);
  await expectBack('prod');
});

it("it does not start when the directory of Baton's Postgres is empty", async () => {
  await baton.json('delete', 'prod');
  await baton.apply({ name: 'sql', store: { kind: 'kine' }, stack: smallStack });
  const home = layout.cluster('sql', 'postgres');
  await reboot(baton, () => {
    renameSync(home, layout.path('volume'));
    mkdirSync(home);
  });
  await expectDown('sql', 'is empty or gone');
  expect(readdirSync(home)).toEqual([]);
});
