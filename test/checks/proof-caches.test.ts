// @module-tag real
// @module-tag ci

import { expect, it, onTestFinished } from 'vitest';
import { proveForUsers } from '../../services/tenant-watcher/proof/users.ts';
import { slotApi } from '../../shared/host/access.ts';
import { writeFile } from '../support/basics.ts';
import { mergePatch, notes, smallStack } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';

it('a new slot on kine fails its proof while its cache lacks a write, and names the object', async () => {
  const postgres = await startPostgres(await programsOf('postgres'), 'secret');
  onTestFinished(() => postgres.stop());
  const baton = await Installation.start();
  onTestFinished(() => baton.destroy());
  const dsnFile = writeFile(baton.layout.path('files', 'dsn'), postgres.dsn('prod'));
  await baton.apply({
    name: 'prod',
    version: versions.new,
    stack: smallStack,
    store: { kind: 'kine', dsnFile },
  });
  await baton.kube('prod', notes, { method: 'POST', body: { metadata: { name: 'late' } } });

  // To the new server, this row is one that commits after its list, with a revision from before.
  const key = '/registry/configmaps/default/late';
  const rename = (from, to) =>
    postgres.query('prod', `UPDATE kine SET name = '${to}' WHERE name = '${from}'`);
  await expect.poll(() => baton.kube('prod', `${notes}/late?resourceVersion=0`)).toBeDefined();
  await rename(key, '/hidden');
  const paused = new Promise((resolve, reject) => {
    baton.roll('prod', { pause: true }, ({ phase }) => phase === 'paused' && resolve()).then(reject, reject);
  });
  await paused;
  await rename('/hidden', key);

  const record = baton.record('prod');
  const [old, fresh] = [record.roll.from, record.roll.to].map((slot) => slotApi(baton.layout, record, slot));
  onTestFinished(() => [old, fresh].forEach((api) => void api.close()));
  const prove = () =>
    proveForUsers({ old, fresh, signal: AbortSignal.timeout(60_000), note() {} }, record, record.roll);
  await expect(prove()).rejects.toThrow(
    `has missed a write as it started, which kine allows to happen: ${notes}/late.`,
  );

  await baton.kube('prod', `${notes}/late`, mergePatch({ data: { written: 'again' } }));
  expect(await prove()).toEqual([]);
});
