// @module-tag real
// One cluster takes each minor of etcd in turn.

import { existsSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { addNotes, eventually, notesIn, untouched } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { etcdMinors, oldEtcd, programsOf } from '../support/programs.ts';
import { reboot } from '../support/records.ts';
import { applyStore, changeUnnoticed, cluster, expectOneStore } from './changing.ts';

const spec = { name: cluster };
const etcd = (version) => ({ kind: 'etcd', version });
let baton;

beforeAll(async () => {
  for (const version of etcdMinors) await programsOf('etcd', version);
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ ...spec, store: etcd(oldEtcd) });
  await addNotes(baton, cluster, 'first');
}, 900_000);
afterAll(() => baton?.destroy());

it.each([
  [etcdMinors[1], 'name a 3.5 first'],
  ['v3.4.1', 'cannot go down'],
])('refuses %s before any change', async (version, cause) => {
  const report = await untouched(baton, cluster, () => applyStore(baton, spec, etcd(version)));
  expect(report).toMatchObject({
    outcome: 'refused',
    errorCode: 'VersionSkew',
    error: expect.stringContaining(cause),
  });
  const { stdout } = await baton.run('apply', '-f', baton.file({ ...spec, store: etcd(version) }), '--diff');
  expect(stdout).toContain('store.version');
  expect(await baton.json('backups', cluster)).toEqual([]);
});

it.each(etcdMinors)('goes to %s', async (version) => {
  const { args } = baton.member(cluster, 'etcd');
  const report = await changeUnnoticed(baton, spec, etcd(version));
  expect(report).toMatchObject({ toStore: `etcd ${version}`, backup: expect.any(String) });
  expect(existsSync(`${args[1].replace('--data-dir=', '')}/member`)).toBe(false);
  const [{ lines }] = await baton.client.ask('logs', { cluster, member: 'etcd', lines: 10_000 });
  expect(lines.join()).toContain(version.slice(1));
});

it('boots on the last, and restores a backup of it', async () => {
  const { name } = await baton.json('backup', cluster);
  await reboot(baton);
  await eventually(() => expectOneStore(baton));
  await addNotes(baton, cluster, 'lost');
  expect(await baton.json('restore', cluster, '--from', name, '--yes')).toMatchObject({
    outcome: 'succeeded',
  });
  expect(await notesIn(baton, cluster)).toEqual(['first']);
  expect((await baton.status(cluster)).storeName).toBe(`etcd ${etcdMinors.at(-1)}`);
});
