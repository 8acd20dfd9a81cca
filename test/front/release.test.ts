// @module-tag real

import { userInfo } from 'node:os';
import { expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Client } from '../../shared/client/client.ts';
import { argumentsOf } from '../../shared/system/procfs.ts';
import { addNotes, lightMix, notes, smallStack, unnoticed } from '../support/cluster.ts';
import { batonPath, Installation } from '../support/installation.ts';
import { anotherRelease } from '../support/package.ts';
import { fromNow, openWatch } from '../support/watches.ts';

const cluster = 'prod';

it('an upgrade of Baton replaces the terminator unnoticed, and the old one follows a roll until its last client goes', async () => {
  const baton = new Installation();
  onTestFinished(() => Object.assign(baton, { program: batonPath }).destroy());
  await baton.json('host', 'install', '--runner', 'process', '--account', userInfo().username);
  baton.client = await Client.connect(busAddress(baton.layout, 'operator', {}));
  await baton.apply({ name: cluster, stack: smallStack, front: 'terminate' });
  const programs = () => baton.processes(`terminator-${cluster}`).map(({ pid }) => argumentsOf(pid)[0]);
  const watch = await openWatch(
    baton.endpoint(cluster),
    `${await fromNow(baton, cluster, notes)}&labelSelector=note`,
  );

  baton.program = anotherRelease(baton.layout.path('packages', 'next'), '9.0.0');
  await unnoticed(
    baton,
    cluster,
    async () => {
      await baton.json('host', 'upgrade');
      expect(programs()).toHaveLength(2);
      expect(await baton.roll(cluster, { watch: '0s' })).toMatchObject({
        outcome: 'succeeded',
        watchesEnded: 0,
      });
    },
    { ...lightMix, dozing: 5 },
  );
  await addNotes(baton, cluster, 'after');
  await expect.poll(watch.names).toEqual(['ADDED after']);

  watch.close();
  await expect.poll(programs).toEqual([expect.stringContaining('9.0.0')]);
});
