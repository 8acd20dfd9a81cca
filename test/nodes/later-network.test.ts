// @module-tag real
// @module-tag offline
// @module-tag root

import { execa } from 'execa';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Installation } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';

const kubeProxy = '/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy';
const coreDns = '/apis/apps/v1/namespaces/kube-system/deployments/coredns';
const configMaps = '/api/v1/namespaces/kube-system/configmaps';
let baton;

const refusal = (network) => baton.refusal('apply', '-f', baton.file({ name: 'prod', network }));
const kubeProxyStatus = () =>
  baton.kube('prod', kubeProxy).then(
    () => 200,
    ({ status }) => status,
  );

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ name: 'prod' });
  const body = { metadata: { name: 'old' }, spec: { podCIDR: '10.7.1.0/24' } };
  await baton.kube('prod', '/api/v1/nodes', { method: 'POST', body });
});
afterAll(() => baton?.destroy());

it.skipIf(cannotRun(process.getuid() !== 0 && 'an address on the host takes root'))(
  "a network is refused if it overlaps the host's",
  async () => {
    await execa('ip', ['address', 'add', '10.8.0.1/24', 'dev', 'lo']);
    expect(await refusal({ podCidr: '10.8.0.0/16' })).toContain(
      "overlaps the host's own network, 10.8.0.1/24 on lo",
    );
  },
);

it('a network is refused if it leaves out the range that a node has', async () => {
  expect(await refusal({})).toContain(
    'node old already has the range 10.7.1.0/24, which is not inside 10.244.0.0/16',
  );
});

it('a cluster gains a network by a roll, can be rehearsed with it, and loses by a rollback only the add-on that it did not have', async () => {
  const corefile = { metadata: { name: 'coredns' }, data: { Corefile: 'mine' } };
  await baton.kube('prod', configMaps, { method: 'POST', body: corefile });
  await baton.apply({ name: 'prod', network: { podCidr: '10.7.0.0/16' } });
  await expect.poll(kubeProxyStatus).toBe(200);
  expect(await baton.json('rehearse', 'prod')).toMatchObject({ passed: true });
  expect(await baton.json('rollback', 'prod')).toMatchObject({ outcome: 'succeeded' });
  await expect.poll(kubeProxyStatus).toBe(404);
  const managerOf = async (path) =>
    (await baton.kube('prod', path)).metadata.labels?.['app.kubernetes.io/managed-by'];
  await expect
    .poll(() => Promise.all([coreDns, `${configMaps}/coredns`].map(managerOf)))
    .toEqual([undefined, undefined]);
  expect((await baton.kube('prod', `${configMaps}/coredns`)).data).toEqual(corefile.data);
});
