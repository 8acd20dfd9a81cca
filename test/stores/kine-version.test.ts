// @module-tag real

import { afterAll, beforeAll, expect, it } from 'vitest';
import { catalog } from '../../shared/tools/catalog.ts';
import { smallStack, unnoticed } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';
import { applyStore, cluster } from './changing.ts';

const spec = { name: cluster, stack: smallStack };
const kineVersion = 'v0.17.8';
let baton;

beforeAll(async () => {
  await programsOf('kine', kineVersion);
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ ...spec, store: { kind: 'kine' } });
}, 900_000);
afterAll(() => baton?.destroy());

it('rolls to the kine that the file names, without moving the data, and back', async () => {
  const running = () => baton.record(cluster).slots[baton.record(cluster).activeSlot].programs.kine.version;
  const report = await unnoticed(baton, cluster, () =>
    applyStore(baton, spec, { kind: 'kine', kineVersion }),
  );
  expect([report.outcome, report.legs, running()]).toEqual(['succeeded', undefined, kineVersion]);
  await baton.json('rollback', cluster);
  expect(running()).toBe(catalog.kine.defaultVersion);
});
