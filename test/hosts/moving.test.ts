// @module-tag real

// A cluster with Baton's own store goes from one host to another by way of a backup.

import { mkdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { writeFile } from '../support/basics.ts';
import { addNotes, notesIn, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { boot, startTwoHosts } from '../support/two-hosts.ts';

const cluster = 'prod';
const [desk, scheduler, north, south] = Array.from({ length: 4 }, () => new Installation());
const remote = desk.layout.path('remote');
let stopNats;

/** Both hosts share this machine's addresses. */
const restoreOn = async (host, backup) => [
  ...['restore', cluster, '--from', backup.name, '--host', host, '--yes'],
  ...['--port', String(await findFreePort())],
];

beforeAll(async () => {
  mkdirSync(remote);
  ({ stopNats } = await startTwoHosts({ desk, scheduler, north, south }, () => ({
    backupTargets: { remote: { dir: remote } },
  })));
  const tokens = writeFile(north.layout.path('files', 'tokens.csv'), 'open-sesame,ada,1,system:masters\n');
  writeFile(north.layout.cluster(cluster, 'manifests', 'apps', 'shop.yaml'), 'kind: Namespace\n');
  await desk.apply({
    name: cluster,
    host: 'north',
    stack: smallStack,
    args: { apiserver: [`--token-auth-file=${tokens}`] },
    backup: { copyTo: 'remote', unencrypted: true },
  });
});
afterAll(async () => {
  await stopNats?.();
  for (const baton of [north, south, scheduler, desk]) await baton.destroy();
});

it('a restore names the newer data that it would leave behind, and a backup of the stopped cluster has it', async () => {
  const early = await desk.json('backup', cluster);
  await addNotes(north, cluster, 'late');
  await desk.json('delete', cluster);
  expect(await desk.refusal(...(await restoreOn('south', early)))).toMatch(
    /served on host north until 20.*baton backup prod.*--abandon-newer/s,
  );

  await desk.json(...(await restoreOn('south', await desk.json('backup', cluster))));
  expect(await notesIn(south, cluster)).toEqual(['late']);
  await expect.poll(() => north.record(cluster).movedTo).toBe('south');
});

it('the files that its flags name, and its manifests, have come with it', async () => {
  const { identity: _, ...anonymous } = south.endpoint(cluster);
  const headers = { authorization: 'Bearer open-sesame' };
  expect(await using(new Api(anonymous), (api) => api.fetch('/api/v1/secrets', { headers }))).toMatchObject({
    status: 200,
  });
  expect(south.member(cluster, 'kube-apiserver').args.join()).not.toContain(north.layout.root);
  expect(readFileSync(south.layout.cluster(cluster, 'manifests/apps/shop.yaml'), 'utf8')).toBe(
    'kind: Namespace\n',
  );
});

it('a dead host that returns stands down, and what it alone had can still be backed up', async () => {
  const backup = await desk.json('backup', cluster);
  await south.kill('slot-placer', 'front-agent', 'tenant-watcher', 'host-authority', 'relay');
  await Promise.all(south.record(cluster).members.map(({ instance }) => awaitExit(instance, 0)));
  await desk.json(...(await restoreOn('north', backup)));

  await boot(south);
  await expect
    .poll(() => south.record(cluster))
    .toMatchObject({ state: 'stopped', movedTo: 'north', members: [] });
  expect(await desk.json('status', cluster)).toMatchObject({ host: 'north', ready: true });
  expect((await south.json('backup', cluster, '--local')).path).toContain(south.layout.root);
});
