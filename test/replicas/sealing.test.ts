import { expect, test } from 'vitest';
import { publicKeyOf, seal, unseal } from '../../services/slot-placer/replicas/sealing.ts';
import { Layout } from '../../shared/host/layout.ts';
import { modeOf, tempDir } from '../support/basics.ts';

const newHost = () => ({ layout: new Layout(tempDir()) });

test('only the host that keys are sent to can read them', async () => {
  const [host, other] = [newHost(), newHost()];
  const sealed = await seal('a key', await publicKeyOf(host));
  expect(await unseal(host, sealed)).toBe('a key');
  await expect(unseal(other, sealed)).rejects.toThrow('is not the key with which this host joined');
});

test('a host has one private key, also if it is asked twice at once', async () => {
  const host = newHost();
  const [one, two] = await Promise.all([publicKeyOf(host), publicKeyOf(host)]);
  expect([two, await publicKeyOf(host)]).toEqual([one, one]);
  expect(modeOf(host.layout.path('host.key'))).toBe(0o600);
});
