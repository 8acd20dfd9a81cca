// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone

import { describe, expect, it } from 'vitest';
import { versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';
import { addNote, loaded, notesAt, unnoticed } from './clients.ts';
import { controllersWork, withOneLeader } from './leaders.ts';
import { addressOf, obstacle, three, useRig } from './rig.ts';

describe.skipIf(cannotRun(obstacle))('a live cluster', { timeout: 600_000 }, () => {
  const rig = useRig({ hosts: [...three, 'd'], databases: ['moving', 'spread'] });
  const usersPostgres = (database) => ({ kind: 'kine', dsnFile: rig.postgres.dsnFiles[database] });

  it.each([
    ['etcd', () => ({ kind: 'etcd' })],
    ["the user's Postgres", () => usersPostgres('moving')],
    ["Baton's Postgres", () => ({ kind: 'kine' })],
  ])('moves on %s, and its old address works until a finalize', async (_name, store) => {
    await rig.create({ host: 'a', store: store() });
    await addNote(rig, 'a', 'before');
    await withOneLeader(rig, ['a', 'b'], async () => {
      const report = await unnoticed(rig, ['a'], () => rig.desk.json('move', rig.cluster, '--to', 'b'));
      expect(report.outcome).toBe('succeeded');
    });
    await rig.serving(['b']);
    expect(rig.lineupAt('b')).toEqual({ a: 'former', b: 'serving' });
    expect(rig.recordOf('a').members).toEqual([]);
    expect(await rig.desk.json('status', rig.cluster)).toMatchObject({ host: 'b', ready: true });
    expect(await notesAt(rig, 'a')).toEqual(['before']);

    await loaded(rig, ['b'], () => rig.desk.json('finalize', rig.cluster));
    await expect(rig.fetch('a', '/version')).rejects.toThrow('ECONNREFUSED');
    expect(await notesAt(rig, 'b')).toEqual(['before']);
    await controllersWork(rig, 'b');
  });

  it('reports a former front as ready only while it can forward, and rolls on at another port', async () => {
    await rig.create({ hosts: ['a'], stack: ['store', 'front', 'server'] });
    await rig.apply({ hosts: ['b'] });
    const isReady = async () =>
      JSON.parse((await rig.machines.a.baton.run('status', rig.cluster, '--local', '--json')).stdout).ready;
    expect(await isReady()).toBe(true);
    const { baton: former } = rig.machines.a;
    expect(await former.refusal('node-config', rig.cluster, 'worker-1')).toContain(
      'run this on a host that serves',
    );
    expect(await former.refusal('kubeconfig', rig.cluster)).toContain('run this on a host that serves');
    await rig.cut('b');
    await expect.poll(isReady).toBe(false);
    await rig.mend('b');
    await expect.poll(isReady).toBe(true);

    await rig.desk.json('finalize', rig.cluster);
    await rig.apply({ port: 7443 });
    expect((await rig.desk.json('roll', rig.cluster)).outcome).toBe('succeeded');
  });

  it("has three replicas on the user's Postgres, which go up a minor and outlive a host", async () => {
    await rig.create({ hosts: ['a'], store: usersPostgres('spread') });
    await unnoticed(rig, ['a'], () => rig.apply({ hosts: three }));
    await rig.serving(three);
    await unnoticed(rig, three, () => rig.apply({ version: versions.new }));
    expect(rig.versionsOn(three)).toEqual(three.map(() => versions.new));

    await loaded(rig, ['b', 'c'], async () => {
      await rig.kill('a');
      await controllersWork(rig, 'b');
      await expect.poll(() => rig.endpointsAt('b')).toEqual(['b', 'c'].map(addressOf));
      await rig.boot('a');
      await rig.serving(three);
    });
  });

  it('leaves a host that is drained, and keeps three voters', async () => {
    await rig.create({ hosts: three });
    await unnoticed(rig, three, () => rig.desk.json('hosts', 'drain', 'a'));
    await rig.serving(['b', 'c', 'd']);
    expect(rig.recordOf('a').members).toEqual([]);
    await expect.poll(() => rig.recordOf('d').replica.membership.voters.toSorted()).toEqual(['b', 'c', 'd']);
    expect(await rig.desk.json('hosts')).toContainEqual(
      expect.objectContaining({ name: 'a', cordoned: true }),
    );
  });
});
