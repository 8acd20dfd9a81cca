// @module-tag real

import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { listIfPresent } from '../../shared/system/files.ts';
import { expectOnlySlot, unnoticed, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { postgresMajors, programsOf, standIns, whenRun } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const cluster = 'prod';
const password = 'planted p@ss/word';
const [older, newer] = await Promise.all(
  Object.values(postgresMajors).map((major) => programsOf('postgres', major).catch(() => undefined)),
);
const obstacle = !(older && newer) && 'two majors of Postgres cannot be had';
const programs = newer ?? (await programsOf('postgres'));
let baton;
let postgres;
let spec;

beforeAll(async () => {
  postgres = await startPostgres(programs, password);
  baton = new Installation();
  baton.configure({ programDirs: [baton.layout.path('programs')], bounds: { gate: '25s' } });
  spec = { name: cluster, store: { kind: 'kine', dsnFile: baton.layout.path('dsn') } };
  writeFileSync(spec.store.dsnFile, `${postgres.dsn('prod')}\r\n`);
  await baton.up();
  await baton.apply(spec);
});
afterAll(async () => {
  await baton?.destroy();
  await postgres?.stop();
});

const use = (tool, real, faults = {}) =>
  onTestFinished(standIns(baton.layout.path('programs', tool), real, faults));

describe('a change of minor is refused before the new slot starts, and leaves no backup', () => {
  async function expectRefusal(cause) {
    const report = await untouched(baton, cluster, () => baton.roll(cluster, { version: versions.new }));
    expect(report).toMatchObject({
      outcome: 'refused',
      errorCode: 'BackupFailed',
      error: expect.stringContaining(cause),
    });
    expect(report).not.toHaveProperty('backup');
    expect(baton.record(cluster).slots.b).toBeUndefined();
    expect(listIfPresent(baton.layout.cluster(cluster)).filter((name) => name.includes('backups'))).toEqual(
      [],
    );
  }

  it.skipIf(cannotRun(obstacle))('when pg_dump is older than the server', () => {
    use('postgres', older);
    return expectRefusal('server version mismatch');
  });

  it('when pg_dump dies halfway', () => {
    use('postgres', programs, {
      pg_dump: whenRun('"$real" "$@"; truncate -s 1000 "$(echo "$3" | cut -d= -f2)"; kill -9 $$'),
    });
    return expectRefusal('pg_dump was ended by SIGKILL');
  });

  it('when pg_dump writes nothing', () => {
    use('postgres', programs, { pg_dump: whenRun('exit 0') });
    return expectRefusal('is empty');
  });
});

describe("the new slot's kine", () => {
  const kine = () => baton.layout.path('programs', 'kine', 'kine');

  it("is not let through if the old slot's writes never reach its watches", async () => {
    await postgres.query('postgres', 'CREATE DATABASE elsewhere');
    // A copy has the cluster's id, so only the proof can tell it from the database that serves.
    const copy = execFileSync(programs.pg_dump, [postgres.dsn('prod')], { maxBuffer: 1 << 28 });
    execFileSync(join(programs.pg_dump, '../psql'), ['-q', postgres.dsn('elsewhere')], { input: copy });
    writeFileSync(baton.layout.path('dsn-elsewhere'), postgres.dsn('elsewhere'));
    use('kine', await programsOf('kine'), {
      kine: whenRun(`export KINE_ENDPOINT="$(cat ${baton.layout.path('dsn-elsewhere')})"`),
    });
    const report = await untouched(baton, cluster, () => baton.roll(cluster, { kine: kine() }));
    expect(report).toMatchObject({
      outcome: 'aborted',
      errorCode: 'GateFailed',
      error: expect.stringContaining('a write through the old slot did not show in a watch on the new one'),
    });
  });

  it('has its last words reported without the DSN', async () => {
    use('kine', await programsOf('kine'), { kine: whenRun('echo "cannot open $KINE_ENDPOINT" >&2; exit 1') });
    const report = await untouched(baton, cluster, () => baton.roll(cluster, { kine: kine() }));
    expect(report).toMatchObject({ outcome: 'aborted', error: 'kine in slot b exited: cannot open <dsn>' });
  });

  it('may trail by a second and meet a gap in its ids, and still no client notices', async () => {
    use('kine', await programsOf('kine'), { kine: whenRun('export KINE_DATASTORE_POLL_INTERVAL=1s') });
    use('postgres', programs);
    const report = await unnoticed(baton, cluster, () =>
      baton.roll(cluster, { version: versions.new, kine: kine() }, ({ phase }) => {
        if (phase === 'placing')
          void postgres.query('prod', "SELECT nextval('kine_id_seq') FROM generate_series(1, 5)");
      }),
    );
    expect(report).toMatchObject({ outcome: 'succeeded', backup: expect.any(String) });
    expect(baton.record(cluster).slots.b.programs.kine.path).toBe(kine());
    await expectOnlySlot(baton, cluster, 'b');
  });
});

it('the DSN is in no stream, bucket, record, argument or log of the services', () => {
  const places = ['nats', 'records', 'logs', 'relay'].map((dir) => baton.layout.path(dir));
  expect(() => execFileSync('grep', ['-rq', 'planted', ...places])).toThrow(
    expect.objectContaining({ status: 1 }),
  );
  for (const { instance } of baton.record(cluster).members)
    expect(readFileSync(`/proc/${instance.pid}/cmdline`, 'utf8')).not.toContain('planted');
});

it('a second cluster on the same database is refused', async () => {
  const { exitCode, stderr } = await baton.run('apply', '-f', baton.file({ ...spec, name: 'twin' }));
  expect({ exitCode, stderr }).toEqual({
    exitCode: 2,
    stderr: expect.stringContaining('cluster prod already keeps its data in that database'),
  });
});

it("a purge leaves the user's database alone", async () => {
  await baton.json('delete', cluster, '--purge', '--yes');
  const { rows } = await postgres.query(
    'prod',
    "SELECT name FROM kine WHERE name = '/registry/namespaces/default'",
  );
  expect(rows).not.toEqual([]);
});
