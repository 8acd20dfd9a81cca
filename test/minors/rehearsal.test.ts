// @module-tag real

import { createServer } from 'node:net';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { listIfPresent } from '../../shared/system/files.ts';
import { listen } from '../support/basics.ts';
import {
  addCustomResource,
  addDeadWebhook,
  addNotes,
  expectOnlySlot,
  processesUsing,
  smallStack,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { programsOf, standIns, whenRun } from '../support/programs.ts';

let baton;

beforeAll(async () => {
  baton = new Installation();
  baton.configure({ programDirs: [baton.layout.path('programs')] });
  await baton.up();
  for (const kind of ['kine', 'etcd']) await baton.apply({ name: kind, store: { kind }, stack: smallStack });
});
afterAll(() => baton?.destroy());

const leftovers = () => [
  ...processesUsing(baton.layout.path('rehearsals')),
  ...listIfPresent(baton.layout.path('rehearsals', 'clusters')),
];

it.each(['kine', 'etcd'])(
  'a rehearsal on %s compares a copy, calls no webhook, and writes nothing to the store',
  async (cluster) => {
    await addNotes(baton, cluster, 'one');
    await addCustomResource(baton, cluster, 'things');
    let calls = 0;
    const port = await listen(
      createServer((socket) => {
        calls++;
        socket.destroy();
      }),
    );
    await addDeadWebhook(
      baton,
      cluster,
      'rbac.authorization.k8s.io',
      'clusterroles',
      `https://127.0.0.1:${port}/`,
    );
    const roles = async () =>
      (await baton.kube(cluster, '/apis/rbac.authorization.k8s.io/v1/clusterroles')).items;
    const before = await roles();

    const found = await untouched(baton, cluster, () =>
      baton.json('rehearse', cluster, '--to', versions.new),
    );
    expect(found).toMatchObject({
      passed: true,
      fromVersion: versions.old,
      toVersion: versions.new,
      unreadable: [],
      stranded: [],
      // 1.34 retires two of its own flow schemas.
      removed: { count: 2, examples: Array(2).fill(expect.stringMatching(/^flowschemas/)) },
    });
    expect(found.apisAdded).toContain('resource.k8s.io/v1 resourceclaims');
    expect(found.objects).toBeGreaterThan(before.length);
    expect(found.seconds.total).toBeGreaterThan(found.seconds.start);
    // The target has rewritten roles in the copy, which the webhook would have refused.
    expect(found.changed.examples).toContainEqual(expect.stringMatching(/^clusterroles/));
    expect(await roles()).toEqual(before);
    expect(calls).toBe(0);
    expect(leftovers()).toEqual([]);
  },
);

it('a target that does not start is reported in its own words, and the copy is discarded', async () => {
  onTestFinished(
    standIns(baton.layout.path('programs', 'kine'), await programsOf('kine'), {
      kine: whenRun('echo no such driver >&2; exit 1'),
    }),
  );
  expect(
    await baton.refusal('rehearse', 'kine', '--kine', baton.layout.path('programs', 'kine', 'kine')),
  ).toContain('no such driver');
  expect(leftovers()).toEqual([]);
});

it('a copy that a crash has left is discarded', async () => {
  const rehearsal = baton.run('rehearse', 'etcd');
  await expect.poll(() => processesUsing(baton.layout.path('rehearsals')).length).toBeGreaterThan(1);
  await baton.kill('slot-placer', 'roll-scheduler');
  await rehearsal;
  await baton.up();
  await expect.poll(leftovers).toEqual([]);
  await expectOnlySlot(baton, 'etcd', 'a');
});
