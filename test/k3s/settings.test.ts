import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkK3s } from '../../shared/control-plane/distributions/k3s/flags.ts';
import { initialiseTokens } from '../../shared/control-plane/distributions/k3s/token.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { thrownBy, writeFile } from '../support/basics.ts';
import { hostWithDirs } from '../support/placer.ts';

test('volumes may go to any plain path that a purge does not remove', () => {
  const { host, at } = hostWithDirs();
  const check = (value) =>
    checkK3s(host, { distribution: 'k3s', args: { k3s: [`--default-local-storage-path${value}`] } });
  check('=/mnt/big-disk/volumes');
  for (const value of ['', '=', '=volumes', '=/mnt/a"b', '=/mnt\n---'])
    expect(thrownBy(() => check(value))).toMatchObject({ code: 'BadSpec' });
  expect(thrownBy(() => check(`=${at('state/clusters/edge/volumes')}`))).toMatchObject({
    code: 'NotAllowed',
  });
});

/** The servers' and the agents' tokens that a new cluster on the user's own database gets. It is then purged. */
async function tokensOn(host) {
  const pki = (file) => host.layout.pki('edge', file);
  await initialiseTokens({ host, pki, record: { name: 'edge' }, spec: { store: { dsnFile: '/etc/dsn' } } });
  const tokens = ['k3s.token', 'k3s-agent.token'].map((file) => readIfPresent(pki(file)));
  rmSync(host.layout.cluster('edge'), { recursive: true });
  return tokens;
}

test("both tokens outlive a purge, as the user's own store does", async () => {
  const { host } = hostWithDirs();
  const tokens = await tokensOn(host);
  expect(new Set(tokens.filter(Boolean)).size).toBe(2);
  expect(await tokensOn(host)).toEqual(tokens);
});

test("a store whose agents have the servers' token gets no agent token", async () => {
  const { host } = hostWithDirs();
  writeFile(host.layout.path('k3s-tokens', 'edge'), 'known-to-agents');
  expect(await tokensOn(host)).toEqual(['known-to-agents', undefined]);
});
