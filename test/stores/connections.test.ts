// @module-tag real
// @module-tag offline

import { renameSync, writeFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { unnoticed, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';

const cluster = 'prod';
let baton;
let postgres;
let spec;

beforeAll(async () => {
  postgres = await startPostgres(await programsOf('postgres'), 'secret');
  await postgres.query('postgres', "CREATE ROLE kine LOGIN PASSWORD 'secret'");
  await postgres.query('postgres', 'CREATE DATABASE prod OWNER kine');
  baton = new Installation();
  baton.env.BATON_TOOLS_SOURCE = 'packages';
  await baton.up();
  spec = { name: cluster, store: { kind: 'kine', dsnFile: baton.layout.path('dsn') } };
  writeFileSync(spec.store.dsnFile, postgres.dsn('prod').replace('owner', 'kine'));
  await baton.apply(spec);
});
afterAll(async () => {
  await baton?.destroy();
  await postgres?.stop();
});

const refusedRoll = () =>
  untouched(baton, cluster, () => unnoticed(baton, cluster, () => baton.roll(cluster)));

describe('when Postgres has few connections to spare, the old slot sees no error', () => {
  it('a roll is refused if other clients have most of them', async () => {
    const others = Array.from({ length: 65 }, () => new pg.Client(postgres.dsn('postgres')));
    onTestFinished(() => Promise.all(others.map((client) => client.end())).then(() => {}));
    for (const client of others) await client.connect();
    expect(await refusedRoll()).toMatchObject({
      outcome: 'refused',
      errorCode: 'DatabaseFull',
      error: expect.stringContaining('may need 40 connections to Postgres, which has room for 32'),
    });
  });

  it("a roll is refused by the role's limit", async () => {
    await postgres.query('postgres', 'ALTER ROLE kine CONNECTION LIMIT 30');
    expect(await refusedRoll()).toMatchObject({
      errorCode: 'DatabaseFull',
      error: expect.stringContaining('room for 30'),
    });
  });

  it('a roll to a smaller pool is done', async () => {
    const { report } = await unnoticed(baton, cluster, () =>
      baton.apply({ ...spec, store: { ...spec.store, maxConnections: 8 } }),
    );
    expect(report.outcome).toBe('succeeded');
    expect(baton.member(cluster, 'kine').args).toContain('--datastore-max-open-connections=8');
  });
});

it("a vault beside the user's database has a Postgres of its own, whose loss stops a backup and not the API", async () => {
  const store = { ...spec.store, maxConnections: 8 };
  await baton.apply({ ...spec, store, stack: ['store', 'vault', 'front', 'server'] });
  expect((await baton.status(cluster)).members.map(({ name }) => name)).toEqual([
    'postgres',
    'openbao',
    'kine',
    'kube-apiserver',
  ]);

  const { instance } = baton.member(cluster, 'postgres');
  const data = baton.layout.cluster(cluster, 'postgres', 'data');
  renameSync(data, `${data}.lost`);
  signalProcess(instance, 'SIGQUIT');
  await awaitExit(instance, 30_000);
  await awaitExit(baton.member(cluster, 'kube-apiserver').instance, 0);
  await expect.poll(async () => (await baton.kube(cluster, '/version')).gitVersion).toBe(versions.old);
  expect(await baton.roll(cluster, { watch: '1s' })).toMatchObject({ outcome: 'succeeded' });
  expect(await baton.roll(cluster, { version: versions.new })).toMatchObject({
    outcome: 'refused',
    errorCode: 'BackupFailed',
  });
});
