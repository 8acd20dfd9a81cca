// @module-tag real
// The typed client's methods for a cluster's life, on simulated hosts.
import { expect, onTestFinished, test } from 'vitest';
import { Rig, specOf } from '../apply/rig.ts';

test('a program creates a cluster, changes it, looks at it and deletes it, and gives no optional input', async () => {
  const rig = await Rig.start();
  onTestFinished(() => rig.destroy());
  const { client } = rig;
  const [first, next] = ['v1.33.4', 'v1.33.5'].map((version) => specOf('prod', { version, host: 'north' }));
  expect(await client.apply(first)).toEqual({ action: 'create', changes: [] });

  const foreseen = await client.apply(next, { dryRun: true });
  expect([foreseen.action, foreseen.id, foreseen.report]).toEqual(['roll', undefined, undefined]);
  const phases = [];
  const { id, report } = await client.apply(next, {}, { onEvent: ({ phase }) => phases.push(phase) });
  expect(report).toMatchObject({ id, outcome: 'succeeded', toVersion: 'v1.33.5' });
  expect(phases).toContain('placing');
  expect(await client.get('prod')).toMatchObject({ version: 'v1.33.5' });
  expect(await client.status('prod')).toMatchObject({ host: 'north' });

  await expect(client.apply(first)).rejects.toThrow(/downgrade/i);
  await expect(client.move('prod', { to: 'north' })).rejects.toThrow('prod is on north already');
  await client.delete('prod');
  await expect(client.get('prod')).rejects.toMatchObject({ code: 'ClusterDeleted' });
});
