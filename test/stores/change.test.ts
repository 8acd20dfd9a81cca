// @module-tag real
// One cluster goes through every kind of store, and keeps its objects and their versions.

import { existsSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { withStore } from '../../shared/control-plane/stores/grpc.ts';
import { encode } from '../../shared/kube/protobuf.ts';
import { addNotes, eventually, notes, notesIn, smallStack, untouched } from '../support/cluster.ts';
import { storedObject, writeToEtcd } from '../support/etcd.ts';
import { Installation } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { postgresMajors, programsOf } from '../support/programs.ts';
import { reboot } from '../support/records.ts';
import {
  applyStore,
  awaitUnbridged,
  changeUnnoticed,
  cluster,
  expectOneStore,
  identitiesIn,
} from './changing.ts';

const spec = { name: cluster, stack: smallStack };
let baton;
let postgres;
let dsnFile;
const backups = {};
const storeQuota = '3Gi';

const dirOf = (member) => baton.layout.cluster(cluster, baton.record(cluster).storeDirs[member]);
const restore = (backup) => baton.json('restore', cluster, '--from', backup, '--yes');

/** Compacts the store as a server does, so that a copy must begin with each key's last value. */
async function compact() {
  const { metadata } = await baton.kube(cluster, notes, {
    method: 'POST',
    body: { metadata: { generateName: 'last-' } },
  });
  const { shared, slots, activeSlot } = baton.record(cluster);
  const { spec: serving, ports } = slots[activeSlot];
  const slot = { spec: serving, pki: (file) => baton.layout.pki(cluster, file) };
  await withStore(slot, `https://127.0.0.1:${ports.kine ?? shared.ports.etcd}`, (call) =>
    call('KV/Compact', encode({ 1: Number(metadata.resourceVersion) }), AbortSignal.timeout(60_000)),
  );
}

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ ...spec, storeQuota });
  await addNotes(baton, cluster, 'first');
  dsnFile = baton.layout.path('dsn');
});
afterAll(async () => {
  await baton?.destroy();
  await postgres?.stop();
});

it("moves from etcd to Baton's Postgres, after a backup, and keeps etcd's data", { tags: 'ci' }, async () => {
  await compact();
  const report = await changeUnnoticed(baton, spec, { kind: 'kine', version: postgresMajors.old });
  expect(report).toMatchObject({
    fromStore: expect.stringMatching(/^etcd v3\./),
    toStore: expect.stringMatching(`^Postgres ${postgresMajors.old}\\.`),
  });
  backups.etcd = report.backup;
  expect(existsSync(`${report.backup}/etcd.snapshot`)).toBe(true);
  expect(existsSync(baton.layout.cluster(cluster, 'etcd/member/snap/db'))).toBe(true);
  expect(await baton.status(cluster)).toMatchObject({
    storeName: report.toStore,
    formerStores: [report.fromStore],
  });
});

it('takes a new major version of Postgres, and refuses to go back', async () => {
  const report = await changeUnnoticed(baton, spec, { kind: 'kine', version: postgresMajors.new });
  expect(report.toStore).toMatch(`Postgres ${postgresMajors.new}.`);
  backups.postgres = report.backup;
  const down = await untouched(baton, cluster, () =>
    applyStore(baton, spec, { kind: 'kine', version: postgresMajors.old }),
  );
  expect(down).toMatchObject({
    outcome: 'refused',
    errorCode: 'VersionSkew',
    error: expect.stringContaining('cannot go down'),
  });
  expect(await baton.refusal('rollback', cluster)).toContain('nothing to return to');
});

it("refuses a database of the user's that has data, or does not answer", async () => {
  postgres = await startPostgres(await programsOf('postgres'), 'planted');
  await postgres.query(
    'postgres',
    "CREATE TABLE kine (id int, name text, deleted int, value bytea); INSERT INTO kine VALUES (1, '/other')",
  );
  const refusal = async (dsn) => {
    writeFileSync(dsnFile, dsn);
    return untouched(baton, cluster, () => applyStore(baton, spec, { kind: 'kine', dsnFile }));
  };
  expect(await refusal(postgres.dsn('postgres'))).toMatchObject({
    outcome: 'refused',
    errorCode: 'WrongStore',
  });
  expect((await postgres.query('postgres', 'SELECT name FROM kine')).rows).toEqual([{ name: '/other' }]);
  expect(await refusal('postgres://owner@127.0.0.1:1/none')).toMatchObject({
    outcome: 'refused',
    errorCode: 'NotAnswering',
  });
});

it("moves to the user's Postgres, where a compaction then loses nothing", async () => {
  writeFileSync(dsnFile, postgres.dsn('prod'));
  await changeUnnoticed(baton, spec, { kind: 'kine', dsnFile });
  const keys =
    "SELECT DISTINCT ON (name) name, id, deleted FROM kine WHERE name LIKE '/registry/configmaps/%' ORDER BY name, id DESC";
  const live = async () =>
    (await postgres.query('prod', keys)).rows.filter(({ name }) => !name.includes('/last-'));
  const before = await live();
  await compact();
  expect(await live()).toEqual(before);
  const scheduled = async () => (await baton.json('backups', cluster)).at(-1);
  await expect.poll(scheduled).toMatchObject({ cause: 'schedule' });
  backups.users = (await scheduled()).name;
});

it('does not move to etcd with an object that etcd could not update', async () => {
  const path = '/api/v1/namespaces/default/podtemplates';
  const containers = [{ name: 'job', image: 'none', args: ['x'.repeat(1.7 * 2 ** 20)] }];
  await baton.kube(cluster, path, {
    method: 'POST',
    body: { metadata: { name: 'large' }, template: { spec: { containers } } },
  });
  const report = await applyStore(baton, spec, { kind: 'etcd' });
  expect(report).toMatchObject({
    outcome: 'aborted',
    error: expect.stringContaining('/registry/podtemplates/default/large'),
  });
  await awaitUnbridged(baton, report);
  await baton.kube(cluster, `${path}/large`, { method: 'DELETE' });
});

it('moves on to etcd, which serves the same after a boot', async () => {
  await changeUnnoticed(baton, spec, { kind: 'etcd' });
  const before = await identitiesIn(baton);
  await reboot(baton);
  await eventually(async () => expect(await identitiesIn(baton)).toEqual(before));
  await expectOneStore(baton);
  const { rows } = await postgres.query(
    'prod',
    "SELECT value FROM kine WHERE name = '/registry/baton/cluster'",
  );
  expect(new Set(rows.map(({ value }) => String(value)))).toEqual(
    new Set([`left:${baton.record(cluster).id}`]),
  );
});

it("deletes Baton's former stores at a finalize, and nothing else", async () => {
  const former = baton.record(cluster).formerStores.flatMap(({ dirs }) => Object.values(dirs));
  const paths = former.map((dir) => baton.layout.cluster(cluster, dir === 'etcd' ? 'etcd/member' : dir));
  expect(paths.map(existsSync)).toEqual([true, true, true]);
  expect(await baton.json('finalize', cluster)).toMatchObject({ outcome: 'succeeded' });
  expect([...paths, dirOf('etcd')].map(existsSync)).toEqual([false, false, false, true]);
  expect((await postgres.query('prod', 'SELECT FROM kine')).rowCount).toBeGreaterThan(0);
  expect(await baton.refusal('finalize', cluster)).toContain('nothing to finalize');
});

it('moves back into the database that it has left, with keys that share a revision', async () => {
  const twins = ['one', 'two', 'three'].map((name) => storedObject('Secret', name));
  await writeToEtcd(baton, cluster, twins);
  await writeToEtcd(
    baton,
    cluster,
    twins.slice(0, 2).map(([key]) => [key]),
  );
  await changeUnnoticed(baton, spec, { kind: 'kine', dsnFile });
  const { items } = await baton.kube(cluster, '/api/v1/namespaces/default/secrets');
  expect(items.map(({ metadata }) => metadata.uid)).toEqual(['three']);
});

it('restores the backups that were taken on its earlier stores', async () => {
  for (const [backup, storeName] of [
    [backups.postgres, 'the Postgres in'],
    [backups.etcd, 'etcd v3'],
    [backups.users, 'Postgres 1'],
  ]) {
    await addNotes(baton, cluster, 'lost');
    expect(await restore(backup)).toMatchObject({ outcome: 'succeeded' });
    expect(await notesIn(baton, cluster)).toEqual(['first']);
    expect((await baton.status(cluster)).storeName).toMatch(new RegExp(`^${storeName}`));
    expect((await baton.json('get', cluster)).storeQuota).toBe(
      backup === backups.etcd ? storeQuota : undefined,
    );
    await eventually(() => expectOneStore(baton));
  }
});
