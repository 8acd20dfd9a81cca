// @module-tag real
// @module-tag ci

import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { listIfPresent } from '../../shared/system/files.ts';
import { writeFile } from '../support/basics.ts';
import { addNotes, notesIn, processesUsing, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { editRecord, hoursAgo } from '../support/records.ts';

const baton = new Installation();
const { layout } = baton;
const cluster = 'prod';
const spec = { name: cluster, stack: smallStack };
const misspelt = { args: { apiserver: ['--no-such-flag=1'] } };
const nas = layout.path('nas');

const filesOf = (name) => readdirSync(layout.cluster(name), { recursive: true }).sort();
const scheduled = async () =>
  (await baton.client.ask('backups', { cluster })).filter(({ cause }) => cause === 'schedule');

beforeAll(async () => {
  baton.configure({ backupTargets: { nas: { dir: nas } } });
  await baton.up();
  await baton.apply(spec);
  await addNotes(baton, cluster, 'kept');
});
afterAll(() => baton.destroy());

it('a purge with no terminal and no --yes is refused', async () => {
  expect(await baton.refusal('delete', cluster, '--purge')).toContain('pass --yes');
  expect(await notesIn(baton, cluster)).toEqual(['kept']);
});

it('a first start that fails removes what it made, and nothing that was there', async () => {
  for (const file of ['backups/20200101T000000.000Z/etcd.snapshot', 'manifests/app.yaml', 'pki/own.key'])
    writeFile(layout.cluster('new', file), 'precious');
  const before = filesOf('new');
  const file = baton.file({ ...spec, ...misspelt, name: 'new' });
  expect(await baton.refusal('apply', '-f', file)).toContain('no-such-flag');
  expect(filesOf('new')).toEqual(before);
});

it('a stopped cluster is backed up, and no process of it stays', async () => {
  await baton.json('delete', cluster);
  const { name } = await baton.json('backup', cluster);
  expect(baton.record(cluster)).toMatchObject({ state: 'stopped', members: [] });
  expect(processesUsing(layout.cluster(cluster, '/'))).toEqual([]);
  expect(await baton.json('rehearse', cluster, '--from', name)).toMatchObject({ passed: true });
});

it('data whose record was removed is neither started on nor removed, and comes back with its record', async () => {
  rmSync(layout.record(cluster));
  await baton.kill('slot-placer');
  await baton.up();
  const before = filesOf(cluster);
  for (const file of [{ ...spec, ...misspelt }, spec])
    expect(await baton.refusal('apply', '-f', baton.file(file))).toContain('a cluster that has no record');
  expect(filesOf(cluster)).toEqual(before);

  cpSync(layout.recordCopy(cluster), layout.record(cluster));
  await baton.apply(spec);
  expect(await notesIn(baton, cluster)).toEqual(['kept']);
});

it('a cluster whose file says nothing is backed up when it is a day old', async () => {
  expect(await scheduled()).toEqual([]);
  await editRecord(baton, cluster, (record) => Object.assign(record, { createdAt: hoursAgo(25) }));
  await expect.poll(scheduled).toHaveLength(1);
});

it('a new file that copies backups off the host must encrypt them, or say that it does not', async () => {
  const file = baton.file({ ...spec, backup: { copyTo: 'nas' } });
  expect(await baton.refusal('apply', '-f', file)).toMatch(/encryptTo.*unencrypted: true/);
});

it('while the target is missing, only the copy is tried again', async () => {
  await baton.apply({ ...spec, backup: { every: '24h', keep: 2, copyTo: 'nas', unencrypted: true } });
  await editRecord(baton, cluster, ({ backups }) => Object.assign(backups, { scheduledAt: hoursAgo(25) }));
  await expect.poll(() => baton.record(cluster).backups.problem).toContain('could not be copied');
  const taken = await scheduled();
  expect(taken).toHaveLength(2);

  const anHourPasses = () =>
    editRecord(baton, cluster, ({ backups }) =>
      Object.assign(backups, { scheduledAt: hoursAgo(1), copyTriedAt: hoursAgo(1) }),
    );
  await anHourPasses();
  await expect.poll(() => baton.record(cluster).backups.copyTriedAt > hoursAgo(0.5)).toBe(true);
  mkdirSync(nas);
  await anHourPasses();
  await expect.poll(() => listIfPresent(join(nas, cluster))).toEqual([taken[1].name]);
  await expect.poll(() => baton.record(cluster).backups.problem).toBeUndefined();
  expect(await scheduled()).toEqual(taken);
});

it("another cluster's backups in the same target are never pruned", async () => {
  const [own] = readdirSync(join(nas, cluster));
  const strangers = join(nas, cluster, '20200101T000000.000Z');
  cpSync(join(nas, cluster, own), strangers, { recursive: true });
  const manifest = join(strangers, 'manifest.json');
  writeFileSync(manifest, readFileSync(manifest, 'utf8').replace(baton.record(cluster).id, 'another'));

  await baton.apply({ ...spec, backup: { every: '1s', keep: 1, copyTo: 'nas', unencrypted: true } });
  await expect.poll(() => existsSync(join(nas, cluster, own))).toBe(false);
  await baton.apply({ ...spec, backup: { every: 'never' } });
  expect(existsSync(manifest)).toBe(true);
});

it('a purge also ends and removes a cluster whose record is gone', async () => {
  await baton.kill('slot-placer');
  rmSync(layout.record(cluster));
  await baton.up();
  await baton.json('delete', cluster, '--purge', '--yes');
  expect(processesUsing(layout.cluster(cluster, '/'))).toEqual([]);
  expect(existsSync(layout.cluster(cluster))).toBe(false);
});
