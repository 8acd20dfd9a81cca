// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag slow-build

import { describe, expect, it } from 'vitest';
import { versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';
import { addressOf, obstacle, three, useRig } from './rig.ts';

describe.skipIf(cannotRun(obstacle))(
  'the add-ons of a cluster on several hosts',
  { timeout: 600_000 },
  () => {
    const rig = useRig();
    const daemonSets = '/apis/apps/v1/namespaces/kube-system/daemonsets';
    const kubeProxyAt = (host) => rig.ask(host, `${daemonSets}/kube-proxy`);
    const problems = async () => (await rig.desk.json('status', rig.cluster)).addonProblems;
    const agentsAt = async (host) =>
      (await rig.ask(host, `${daemonSets}?labelSelector=k8s-app=konnectivity-agent`)).items.map(({ spec }) =>
        spec.template.spec.containers[0].args[0].replace('--proxy-server-host=', ''),
      );

    it('have agents for each host', async () => {
      await rig.create({ hosts: ['a'], network: { tunnel: true } });
      await rig.apply({ hosts: three });
      await rig.serving(three);
      await expect.poll(() => agentsAt('c')).toEqual(three.map(addressOf));
      await expect.poll(problems).toEqual([]);
    });

    it('move kube-proxy once, when the last replica has the new minor', async () => {
      const { generation } = (await kubeProxyAt('a')).metadata;
      const isNew = async () =>
        (await kubeProxyAt('a')).spec.template.spec.containers[0].image.endsWith(versions.new);
      const upgrade = rig.apply({ version: versions.new });
      await expect.poll(isNew, { timeout: 400_000, interval: 500 }).toBe(true);
      expect(rig.versionsOn(three)).toEqual(three.map(() => versions.new));
      await upgrade;
      expect((await kubeProxyAt('a')).metadata.generation).toBe(generation + 1);
    });

    it('lose the agents of the hosts that leave, and lead to the one that stays', async () => {
      await rig.apply({ hosts: ['c'] });
      await expect.poll(() => agentsAt('c')).toEqual([addressOf('c')]);
      await expect
        .poll(async () => (await kubeProxyAt('c')).spec.template.metadata.annotations['baton/server'])
        .toBe(`https://${addressOf('c')}:${rig.spec.port}`);
      expect(rig.recordOf('a').members).toEqual([]);
    });
  },
);
