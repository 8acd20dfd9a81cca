// @module-tag real

// A Postgres of the user's, as teams really have one.

import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { markIn, queryContents } from '../../shared/control-plane/stores/contents.ts';
import { libpqEnvironment, readDsn } from '../../shared/control-plane/stores/dsn.ts';
import { queryDsn } from '../../shared/control-plane/stores/query.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { tempDir, writeFile } from '../support/basics.ts';
import { addNotes, eventually, notesIn, smallStack } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';

const programs = await programsOf('postgres');
const psql = join(programs.postgres, '../psql');
let postgres;
let port;

beforeAll(async () => {
  postgres = await startPostgres(programs, 'p@ss');
  port = new URL(postgres.dsn('')).port;
});
afterAll(() => postgres?.stop());

describe('Baton finds the table that a real kine makes', () => {
  const passfile = join(mkdtempSync(join(tmpdir(), 'baton-pass-')), 'pgpass');
  writeFileSync(passfile, 'elsewhere:*:*:*:wrong\n*:*:*:owner:p@ss\n', { mode: 0o600 });
  afterAll(() => rmSync(dirname(passfile), { recursive: true }));
  const login = 'postgres://owner:p%40ss@';
  beforeAll(async () => {
    for (const name of ['"Exact"', 'schemas']) await postgres.query('postgres', `CREATE DATABASE ${name}`);
    await postgres.query('schemas', 'CREATE SCHEMA one; CREATE SCHEMA "Two s"; CREATE SCHEMA three');
  });

  it.each([
    ['capitals in the name', () => `${login}127.0.0.1:${port}/K8s_Mixed`],
    ['no database', () => `${login}127.0.0.1:${port}`],
    ['an encoded name', () => `${login}127.0.0.1:${port}/a%2DB`],
    ['the database as a parameter, in capitals', () => `${login}127.0.0.1:${port}/ignored?dbname=Exact`],
    ['the longer scheme and a bare @', () => `postgresql://owner:p@ss@localhost:${port}/longer`],
    ['all as parameters', () => `postgres:///params?host=127.0.0.1&port=${port}&user=owner&password=p%40ss`],
    ['a parameter twice', () => `${login}127.0.0.1:${port}/schemas?search_path=one&search_path=three`],
    ['a password file', () => `postgres://owner@127.0.0.1:${port}/filed?passfile=${passfile}`],
    ['options', () => `${login}127.0.0.1:${port}/schemas?options=-csearch_path%3Dthree`],
    ['several hosts', () => `${login}127.0.0.1:1,127.0.0.1:${port}/several?target_session_attrs=read-write`],
    [
      "the driver's own parameters",
      () => `${login}127.0.0.1:${port}/own?default_query_exec_mode=exec&connect_timeout=5`,
    ],
  ])('with %s', async (_, text) => {
    const dsn = readDsn(writeFile(join(tempDir(), 'dsn'), text()));
    const flags = [`--listen-address=127.0.0.1:${await findFreePort()}`, '--metrics-bind-address=0'];
    const options = { env: { KINE_ENDPOINT: text() }, extendEnv: false, reject: false };
    const kine = execa((await programsOf('kine')).kine, flags, options);
    onTestFinished(() => kine.kill('SIGKILL'));
    const sql = "SELECT count(*) FROM kine WHERE name = '/registry/health'";
    await expect.poll(() => queryDsn(dsn, sql), { timeout: 20_000 }).toEqual([{ count: '1' }]);
    expect((await execa(psql, ['-XAtc', sql], { env: libpqEnvironment(dsn) })).stdout).toBe('1');
  });
});

describe("a cluster with a plain role, in a schema beside another team's tables", () => {
  const baton = new Installation();
  const cluster = 'prod';
  const dsnFile = baton.layout.path('dsn');
  const spec = { name: cluster, store: { kind: 'kine', dsnFile }, stack: smallStack };
  const dsn = (database = 'K8s_Prod', schema = 'k8s') =>
    `postgres://plain:word@127.0.0.1:${port}/${database}?search_path=${schema}&sslmode=disable`;
  const rowsOfKine = async (schema) =>
    (await postgres.query('k8s_prod', `SELECT FROM ${schema}.kine`)).rowCount;
  const markedVersion = async () => markIn(await queryContents(dsn())).version;
  let backup;

  beforeAll(async () => {
    await postgres.query('postgres', "CREATE ROLE plain LOGIN CREATEDB PASSWORD 'word'");
    await postgres.query('postgres', 'CREATE DATABASE k8s_prod');
    await postgres.query(
      'k8s_prod',
      `CREATE SCHEMA k8s AUTHORIZATION plain; CREATE SCHEMA staging AUTHORIZATION plain;
       CREATE TABLE salaries AS SELECT 7 AS amount; CREATE TABLE k8s.invoices AS SELECT 8 AS amount`,
    );
    writeFileSync(dsnFile, dsn());
    baton.configure({ bounds: { watch: '0s' } });
    await baton.up();
    await baton.apply(spec);
    await addNotes(baton, cluster, 'kept');
  });
  afterAll(() => baton.destroy());

  it("is upgraded, with a backup of only kine's table that rehearses and restores", {
    tags: 'ci',
  }, async () => {
    const report = await baton.roll(cluster, { version: versions.new });
    expect(report).toMatchObject({ outcome: 'succeeded' });
    backup = report.backup;
    const { stdout } = await execa(join(psql, '../pg_restore'), ['--list', join(backup, 'kine.pgdump')]);
    expect(stdout.match(/TABLE DATA \S+ \S+/g)).toEqual(['TABLE DATA k8s kine']);
    expect(await baton.json('rehearse', cluster, '--from', backup)).toMatchObject({
      passed: true,
      version: versions.old,
      unreadable: [],
    });

    await expect.poll(markedVersion).toBe(versions.new);
    await addNotes(baton, cluster, 'late');
    expect(await baton.json('restore', cluster, '--from', backup, '--yes')).toMatchObject({
      outcome: 'succeeded',
    });
    expect(await notesIn(baton, cluster)).toEqual(['kept']);
  });

  it('is refused on a second host that applies a copy of its file, before any write', async () => {
    const second = await Installation.start();
    onTestFinished(() => second.destroy());
    for (const flags of [['--diff'], []])
      expect(await second.refusal('apply', '-f', second.file(spec), ...flags)).toContain(
        'holds another cluster: prod',
      );
    expect(await second.client.ask('list', {})).toEqual([]);
  });

  it('after a slip in its DSN is neither served from a new database, nor backed up, and comes back', async () => {
    writeFileSync(dsnFile, dsn('k8s_pord'));
    expect(await baton.refusal('backup', cluster)).toContain('"k8s_pord" does not exist');
    await awaitExit(baton.member(cluster, 'kine').instance, 0);
    await expect
      .poll(() => baton.record(cluster).trouble?.failure.message)
      .toContain(`${dsnFile} names is empty`);
    expect(
      (await postgres.query('postgres', "SELECT FROM pg_database WHERE datname = 'k8s_pord'")).rowCount,
    ).toBe(0);
    writeFileSync(dsnFile, dsn());
    await eventually(async () => expect(await notesIn(baton, cluster)).toEqual(['kept']));
  });

  it("is never restored over another cluster's table, even with --force", async () => {
    const other = { ...spec, name: 'staging', store: { kind: 'kine', dsnFile: `${dsnFile}.staging` } };
    writeFileSync(other.store.dsnFile, dsn('k8s_prod', 'staging'));
    await baton.apply(other);
    // The same host may begin again on what it has left.
    await baton.json('delete', 'staging', '--purge', '--yes');
    await baton.apply(other);
    await baton.json('delete', 'staging', '--purge', '--yes');

    const rows = await rowsOfKine('staging');
    writeFileSync(dsnFile, dsn('k8s_prod', 'staging'));
    onTestFinished(() => writeFileSync(dsnFile, dsn()));
    expect(await baton.refusal('backup', cluster)).toContain("does not have this cluster's id");
    expect(await baton.refusal('restore', cluster, '--from', backup, '--yes', '--force')).toContain(
      'holds another cluster: staging',
    );
    expect(await rowsOfKine('staging')).toBe(rows);
  });

  it.each([
    [
      'what is left of its table is saved',
      "DELETE FROM k8s.kine WHERE name LIKE '/registry/namespaces/%'",
      true,
    ],
    ['its table is gone', 'DROP TABLE k8s.kine', false],
  ])('is restored when %s', async (_, slip, isSaved) => {
    await baton.json('delete', cluster);
    await postgres.query('k8s_prod', slip);
    expect(await baton.refusal('apply', '-f', baton.file(spec))).toContain('names is empty');
    const made = await baton.json('restore', cluster, '--from', backup, '--yes');
    expect(made.backup !== undefined).toBe(isSaved);
    expect(await notesIn(baton, cluster)).toEqual(['kept']);
  });

  it('is recovered without NATS at the version that last served, which its backup does not know', async () => {
    const { path } = await baton.json('backup', cluster);
    expect(await baton.roll(cluster, { version: versions.new })).toMatchObject({ outcome: 'succeeded' });
    await expect.poll(markedVersion).toBe(versions.new);
    await baton.json('delete', cluster);
    await baton.kill('slot-placer');
    rmSync(baton.layout.record(cluster));
    expect(await baton.json('recover', cluster, '--from', path, '--local')).toMatchObject({
      version: versions.new,
    });
  });

  it('is restored from a dump of the whole database, as earlier releases took them', async () => {
    const [dump, manifest] = ['kine.pgdump', 'manifest.json'].map((file) => join(backup, file));
    await execa(programs.pg_dump, ['--format=custom', `--file=${dump}`, postgres.dsn('k8s_prod')]);
    const { id: _, ...earlier } = JSON.parse(readFileSync(manifest, 'utf8'));
    earlier.files['kine.pgdump'] = `sha256:${createHash('sha256').update(readFileSync(dump)).digest('hex')}`;
    writeFileSync(manifest, JSON.stringify(earlier));
    await addNotes(baton, cluster, 'later');
    expect(await baton.json('restore', cluster, '--from', backup, '--yes')).toMatchObject({
      outcome: 'succeeded',
    });
    expect(await notesIn(baton, cluster)).toEqual(['kept']);
  });
});
