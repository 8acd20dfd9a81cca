// @module-tag real
// @module-tag ci

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Slot } from '../../shared/control-plane/members/slot.ts';
import { callsOn, connectToStore } from '../../shared/control-plane/stores/grpc.ts';
import { History } from '../../shared/control-plane/stores/history.ts';
import { serverOf, serverPort } from '../../shared/host/record.ts';
import { encode } from '../../shared/kube/protobuf.ts';
import { acceptsConnections } from '../../shared/system/ports.ts';
import { sleep } from '../../shared/system/time.ts';
import { writeFile } from '../support/basics.ts';
import { notes, smallStack } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';
import { until } from '../support/until.ts';

let [postgres, baton] = [];

beforeAll(async () => {
  postgres = await startPostgres(await programsOf('postgres'), 'secret');
  baton = await Installation.start();
  const dsnFile = writeFile(baton.layout.path('files', 'dsn'), postgres.dsn('prod'));
  await baton.apply({
    name: 'prod',
    version: versions.new,
    stack: smallStack,
    store: { kind: 'kine', dsnFile },
  });
});

afterAll(async () => {
  await baton?.destroy();
  await postgres?.stop();
});

const create = (name) => baton.kube('prod', notes, { method: 'POST', body: { metadata: { name } } });

/** kine's own row for an update or a deletion, which a slow connection has not yet committed. */
const lateWrite = `
  INSERT INTO kine (name, created, deleted, create_revision, prev_revision, lease, value, old_value)
  SELECT name, 0, $2, id, id, 0, value, value FROM kine WHERE name = $1 RETURNING id`;

it.each([
  { what: 'an update during a roll', name: 'updated', options: {} },
  { what: 'a deletion during a repair', name: 'deleted', options: { repair: true } },
])(
  'a server that lists while a write is about to commit is started again: $what',
  async ({ name, options }) => {
    const isDeletion = name === 'deleted';
    await create(name);
    const writer = new pg.Client(postgres.dsn('prod'));
    await writer.connect();
    onTestFinished(() => writer.end());

    const to = baton.record('prod').activeSlot === 'a' ? 'b' : 'a';
    const rolling = baton.roll('prod', options);
    const server = () => serverOf(baton.record('prod'), to);
    await expect.poll(server, { interval: 5, timeout: 60_000 }).toBeDefined();
    const first = server().instance.pid;

    await writer.query('BEGIN');
    const { rows } = await writer.query(lateWrite, [
      `/registry/configmaps/default/${name}`,
      Number(isDeletion),
    ]);
    await create(`after-${name}`);
    // A server has asked for its lists by the time that it listens.
    await until(async () =>
      expect(await acceptsConnections(serverPort(baton.record('prod'), to))).toBe(true),
    );
    await sleep(2000);
    await writer.query('COMMIT');

    expect(await rolling).toMatchObject({ outcome: 'succeeded' });
    const { items } = await baton.kube(
      'prod',
      `${notes}?resourceVersion=0&fieldSelector=metadata.name=${name}`,
    );
    expect(items.map(({ metadata }) => metadata.resourceVersion)).toEqual(isDeletion ? [] : [rows[0].id]);
    expect(server().instance.pid).not.toBe(first);
    expect(readFileSync(baton.layout.serviceLog('slot-placer'), 'utf8')).toContain(
      `its caches have missed a write to ${notes}/${name}. It is started again`,
    );
  },
);

it('audits that mark the history at the same time, among other writes, all come to an end', async () => {
  const slot = new Slot({ record: baton.record('prod'), host: { layout: baton.layout } });
  const session = connectToStore(slot, `https://127.0.0.1:${slot.port('kine')}`);
  onTestFinished(() => session.destroy());
  const call = callsOn(session);
  await once(session, 'connect');

  for (let round = 0; round < 5; round++) {
    const { metadata } = await create(`round-${round}`);
    const marks = Array.from({ length: 8 }, async (_, at) => {
      const [revision] = await Promise.all([
        new History(session, true).settledRevision(AbortSignal.timeout(30_000)),
        (async () => {
          for (let count = 0; count < 5; count++) await call('KV/Put', encode({ 1: `/other/${at}` }));
        })(),
      ]);
      return revision;
    });
    expect(Math.min(...(await Promise.all(marks)))).toBeGreaterThan(Number(metadata.resourceVersion));
  }
});
