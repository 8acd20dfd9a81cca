// @module-tag real
// @module-tag ci

import { afterAll, beforeAll, expect, it } from 'vitest';
import { awaitExit } from '../../shared/system/signals.ts';
import { eventually } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { askVault } from '../support/vault.ts';

const cluster = 'prod';
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ name: cluster, store: { kind: 'kine' }, stack: ['store', 'vault', 'front', 'server'] });
});
afterAll(() => baton?.destroy());

it("a cluster's vault runs on through a roll, and after a crash is unsealed with its data", async () => {
  await askVault(baton, cluster, 'secret/data/key', { method: 'POST', body: { data: { value: 'kept' } } });
  const { instance } = baton.member(cluster, 'openbao');
  expect(await baton.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
  expect(baton.member(cluster, 'openbao').instance).toEqual(instance);

  await awaitExit(instance, 0);
  const { data } = await eventually(() => askVault(baton, cluster, 'secret/data/key'));
  expect(data.data).toEqual({ value: 'kept' });
});
