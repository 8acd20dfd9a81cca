// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag ci

// One cluster on etcd, from one host to three. Each test goes on from the one before, and can also run alone.

import { beforeAll, describe, expect, it } from 'vitest';
import { versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';
import { addNote, loaded, notesAt, unnoticed } from './clients.ts';
import { controllersWork, withOneLeader } from './leaders.ts';
import { addressOf, obstacle, three, useRig } from './rig.ts';

describe.skipIf(cannotRun(obstacle))('a cluster on etcd', () => {
  const rig = useRig();
  beforeAll(() => rig.create({ hosts: ['a'] }));

  async function onThreeHosts() {
    if (rig.spec.hosts.length === 1) await rig.apply({ hosts: three });
    await rig.serving(three);
  }

  it('is not spread over hosts that cannot carry it, and the refusal has the remedy', async () => {
    const { members } = rig.recordOf('a');
    expect(await rig.refusal({ hosts: ['a', 'b'] })).toContain('name one host, or three');
    expect(await rig.refusal({ hosts: three, store: { kind: 'kine' } })).toContain('store.dsnFile');
    expect(await rig.refusal({ hosts: ['a', 'b', 'west'] })).toContain('there is no host "west"');

    await rig.desk.json('hosts', 'cordon', 'c');
    expect(await rig.refusal({ hosts: three })).toContain('baton hosts uncordon c');
    await rig.desk.json('hosts', 'uncordon', 'c');

    const route = (verb) => rig.machines.b.host.run('ip', ['route', verb, 'unreachable', addressOf('c')]);
    await route('add');
    expect(await rig.refusal({ hosts: three }).finally(() => route('delete'))).toContain(
      `${addressOf('c')}:`,
    );

    expect(rig.recordOf('a').members).toEqual(members);
    expect([rig.recordOf('a').replica, rig.recordOf('b'), rig.recordOf('c')].filter(Boolean)).toEqual([]);
  });

  it('grows from one host to three, unnoticed', async () => {
    await addNote(rig, 'a', 'before');
    await unnoticed(rig, ['a'], () => rig.apply({ hosts: three }));
    await rig.serving(three);
    for (const host of three) expect(await notesAt(rig, host)).toEqual(['before']);
    await expect.poll(() => rig.recordOf('c').replica.membership.voters.toSorted()).toEqual(three);
    await expect
      .poll(() => rig.desk.json('status', rig.cluster))
      .toMatchObject({ message: '3 replicas serve', quorum: { voters: 3, up: 3, spare: 1 } });
  });

  it('goes up a minor replica by replica, unnoticed and under one report', async () => {
    await onThreeHosts();
    let report;
    await withOneLeader(rig, three, async () => {
      ({ report } = await unnoticed(rig, three, () => rig.apply({ version: versions.new })));
    });
    expect(report).toMatchObject({
      outcome: 'succeeded',
      fromVersion: versions.old,
      toVersion: versions.new,
    });
    expect(report.legs.map(({ host }) => host).sort()).toEqual(three);
    for (const host of three) expect((await rig.ask(host, '/version')).gitVersion).toBe(versions.new);
    await controllersWork(rig, 'a');
  });

  it('serves on while a host is dead, and has the host back after its boot', async () => {
    await onThreeHosts();
    const dead = three.findLast((host) => host !== rig.recordOf('a').replica.membership.leader);
    const others = three.filter((host) => host !== dead);
    await loaded(rig, others, async () => {
      await rig.kill(dead);
      await expect.poll(() => rig.endpointsAt(others[0])).toEqual(others.map(addressOf));
      await addNote(rig, others[0], 'meanwhile');
      expect((await rig.desk.run('status', rig.cluster)).stdout).toContain('degraded: 2 of 3 replicas serve');
      await rig.boot(dead);
      await rig.serving(three);
    });
    expect(await notesAt(rig, dead)).toContain('meanwhile');
  });
});
