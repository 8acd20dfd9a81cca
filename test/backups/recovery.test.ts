// @module-tag real

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { addNotes, notes, notesIn, smallStack } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';
import { boot, startTwoHosts } from '../support/two-hosts.ts';

const cluster = 'prod';
const [desk, scheduler, north, south] = Array.from({ length: 4 }, () => new Installation());
const out = desk.layout.path('nats-config');
const remote = desk.layout.path('remote');
const dsnFile = desk.layout.path('dsn');
let postgres;
let stopNats;
let backup;

const login = (name) => Object.assign(desk.env, { BATON_NATS_LOGIN: join(out, name) });

/** As a power cut would. */
async function cut(host) {
  await host.kill('slot-placer', 'front-agent', 'tenant-watcher', 'host-authority', 'relay');
  await Promise.all(host.record(cluster).members.map(({ instance }) => awaitExit(instance, 0)));
}

beforeAll(async () => {
  postgres = await startPostgres(await programsOf('postgres'), 'secret');
  writeFileSync(dsnFile, postgres.dsn('prod'));
  mkdirSync(remote);
  const config = { backupTargets: { remote: { dir: remote } }, bounds: { watch: '0s', ownerResync: '2s' } };
  ({ stopNats } = await startTwoHosts({ desk, scheduler, north, south }, () => config, '--roller', 'ci'));
  await desk.apply({
    name: cluster,
    host: 'north',
    store: { kind: 'kine', dsnFile },
    stack: smallStack,
    backup: { copyTo: 'remote', unencrypted: true },
  });
  backup = (await desk.json('backup', cluster)).name;
});
afterAll(async () => {
  await stopNats?.();
  for (const baton of [north, south, scheduler, desk]) await baton.destroy();
  await postgres?.stop();
});

const recover = (...flags) => ['recover', cluster, '--from', backup, '--host', 'south', ...flags];

it('a roller may plan, and may neither restore, recover nor get at keys; a reader may only list backups', async () => {
  onTestFinished(() => login('operator-admin'));
  login('roller-ci');
  expect(await desk.json('plan', cluster)).toMatchObject({ allowed: true });
  for (const args of [
    recover(),
    ['restore', cluster, '--yes'],
    ['kubeconfig', cluster],
    ['rotate', cluster, 'ca'],
  ])
    expect(await desk.refusal(...args)).toContain('this NATS login may not publish');
  login('reader-viewer');
  expect(await desk.json('backups', cluster)).toHaveLength(1);
  for (const verb of ['backup', 'abort', 'rehearse'])
    expect(await desk.refusal(verb, cluster)).toContain('this NATS login may not publish');
});

it('a cluster whose host answers is not recovered', async () => {
  expect(await desk.refusal(...recover())).toContain('prod runs on host north');
});

it('nor is one that still writes, although its host is silent', async () => {
  await north.kill('slot-placer');
  expect(await desk.refusal(...recover())).toContain('something still writes to the database');
  await boot(north);
  expect(await desk.json('status', cluster)).toMatchObject({ host: 'north', ready: true });
  expect(listIfPresent(south.layout.records)).toEqual([]);
});

it("a dead host's cluster comes up on an empty one, with every write, and the version that it last ran", {
  tags: 'ci',
}, async () => {
  await desk.json('roll', cluster, '--to', versions.new);
  await addNotes(north, cluster, 'last-write');
  const endpoint = north.endpoint(cluster);
  await cut(north);

  await postgres.query('postgres', 'CREATE DATABASE other');
  writeFileSync(`${dsnFile}.other`, postgres.dsn('other'));
  expect(await desk.refusal(...recover('--dsn-file', `${dsnFile}.other`))).toContain(
    'the database holds no cluster',
  );

  // Both hosts share this machine's addresses.
  const port = await findFreePort();
  expect(await desk.json(...recover('--port', String(port)))).toMatchObject({ version: versions.new });
  expect(await using(new Api({ ...endpoint, port }), (api) => api.json(`${notes}/last-write`))).toMatchObject(
    { kind: 'ConfigMap' },
  );
  expect(await desk.json('status', cluster)).toMatchObject({ host: 'south', ready: true });
});

it('the old host does not start it again when it returns', async () => {
  const log = north.layout.slot(cluster, north.record(cluster).activeSlot, 'logs', 'kube-apiserver.log');
  const before = readFileSync(log, 'utf8');
  await boot(north);
  await expect
    .poll(() => north.record(cluster))
    .toMatchObject({ state: 'stopped', movedTo: 'south', members: [] });
  expect(readFileSync(log, 'utf8')).toBe(before);
  expect(await desk.json('roll', cluster)).toMatchObject({ outcome: 'succeeded' });
  expect(await desk.json('hosts')).toMatchObject([
    { name: 'north', clusters: [] },
    { name: 'south', clusters: [cluster] },
  ]);
});

it("a restore into the user's database touches only kine's table", async () => {
  await postgres.query('prod', 'CREATE TABLE own AS SELECT 7 AS answer');
  expect(await desk.json('restore', cluster, '--from', backup, '--yes')).toMatchObject({
    outcome: 'succeeded',
    toVersion: versions.old,
  });
  expect(await notesIn(south, cluster)).toEqual([]);
  expect((await postgres.query('prod', 'SELECT answer FROM own')).rows).toEqual([{ answer: 7 }]);
});

it('a host that died in a restore does not finish it on a database that it has lost', async () => {
  const sessions = (columns, start) =>
    postgres.query('prod', `SELECT ${columns} FROM pg_stat_activity WHERE query LIKE '${start}%'`);
  // This holds the load back until the host has died.
  const lock = postgres
    .query('prod', 'BEGIN; LOCK kine IN ACCESS SHARE MODE; SELECT pg_sleep(120)')
    .catch(() => {});
  const restoring = desk.run('restore', cluster, '--from', backup, '--yes');
  onTestFinished(() => restoring.kill('SIGKILL'));
  await expect.poll(() => sessions('pid', 'TRUNCATE')).toMatchObject({ rowCount: 1 });
  await cut(south);
  await sessions('pg_terminate_backend(pid, 5000)', 'TRUNCATE');
  await sessions('pg_cancel_backend(pid)', 'BEGIN; LOCK');
  await lock;

  await desk.json('recover', cluster, '--from', backup, '--host', 'north');
  await addNotes(north, cluster, 'since');
  await boot(south);
  await expect.poll(() => south.record(cluster)).toMatchObject({ state: 'stopped', movedTo: 'north' });
  expect((await postgres.query('prod', "SELECT FROM kine WHERE name LIKE '%/since'")).rowCount).toBe(1);
});
