// @module-tag real

import { afterAll, beforeAll, expect, it } from 'vitest';
import { Installation, versions } from '../support/installation.ts';

const earlierPatch = 'v1.34.0';
const path = '/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy';
let baton;

const tag = async () => (await baton.kube('prod', path)).spec.template.spec.containers[0].image.split(':')[1];

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ name: 'prod', network: {} });
});
afterAll(() => baton?.destroy());

it('stays on the minor that the server emulates, and follows at the finalize', async () => {
  await expect.poll(tag).toBe(versions.old);
  expect(await baton.roll('prod', { version: earlierPatch, reversible: true })).toMatchObject({
    outcome: 'succeeded',
  });
  const { generation } = (await baton.kube('prod', path)).metadata;
  await baton.json('finalize', 'prod');
  await expect.poll(tag).toBe(earlierPatch);
  expect([generation, (await baton.kube('prod', path)).metadata.generation]).toEqual([1, 2]);
});

it('follows a patch, and goes back before a rollback commits', async () => {
  await baton.roll('prod', { version: versions.new });
  await expect.poll(tag).toBe(versions.new);
  const report = await baton.json('rollback', 'prod');
  expect(report).toMatchObject({ outcome: 'succeeded', toVersion: earlierPatch });
  expect(report.warnings).toBeUndefined();
  const { metadata } = await baton.kube('prod', path);
  const { time } = metadata.managedFields.find(({ manager }) => manager === 'baton');
  expect([await tag(), metadata.generation]).toEqual([earlierPatch, 4]);
  expect(Date.parse(time)).toBeLessThan(Date.parse(report.persistedAt) - 1000);
});
