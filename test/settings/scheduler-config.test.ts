// @module-tag real
// @module-tag offline

import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { unnoticed, untouched } from '../support/cluster.ts';
import { eject } from '../support/eject.ts';
import { Installation } from '../support/installation.ts';
import { expectScheduledBy, writeSchedulerConfig } from '../support/scheduling.ts';

const cluster = 'prod';
let baton;
let path;

const kube = (...request) => baton.kube(cluster, ...request);

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  path = writeSchedulerConfig(baton.layout.path('files', 'scheduler.yaml'), 'first');
  await baton.apply({ name: cluster, args: { scheduler: [`--config=${path}`] } });
});
afterAll(() => baton?.destroy());

it('a scheduler runs with a --config that has only a profile', () => expectScheduledBy(kube, 'first'));

it('a roll takes up an edit, and the kubeconfig that the file names is not used', async () => {
  writeSchedulerConfig(path, 'second', { clientConnection: { kubeconfig: '/nonexistent/scheduler.conf' } });
  expect(await unnoticed(baton, cluster, () => baton.roll(cluster))).toMatchObject({ outcome: 'succeeded' });
  await expectScheduledBy(kube, 'second');
});

it.each([
  [{ leaderElection: { leaderElect: false } }, 'refused', 'leaderElection.leaderElect: must be true'],
  [{ paralelism: 4 }, 'aborted', 'paralelism'],
])('with %j a roll is %s, and the old slot serves on', async (fields, outcome, words) => {
  writeSchedulerConfig(path, 'third', fields);
  expect(await untouched(baton, cluster, () => baton.roll(cluster))).toMatchObject({
    outcome,
    error: expect.stringContaining(words),
  });
});

it("a restart, a rollback and a restore each run the right copy, though the user's file is gone", async () => {
  rmSync(path);
  await awaitExit(baton.member(cluster, 'kube-scheduler').instance, 0);
  await expectScheduledBy(kube, 'second');
  await expect.poll(async () => (await baton.status(cluster)).ready).toBe(true);
  const { name } = await baton.json('backup', cluster);
  expect(await baton.json('rollback', cluster)).toMatchObject({ outcome: 'succeeded' });
  await expectScheduledBy(kube, 'first');
  await baton.json('restore', cluster, '--from', name, '--yes');
  await expectScheduledBy(kube, 'second');
});

it('an ejected scheduler keeps its profile', async () => {
  const endpoint = baton.endpoint(cluster);
  await eject(baton, cluster);
  await expectScheduledBy((...request) => using(new Api(endpoint), (api) => api.json(...request)), 'second');
});
