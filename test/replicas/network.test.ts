// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag slow-build

import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { writeFile } from '../support/basics.ts';
import { versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';
import { addressOf, obstacle, three, useRig } from './rig.ts';

describe.skipIf(cannotRun(obstacle))(
  'the add-ons of a cluster on several hosts',
  { timeout: 600_000 },
  () => {
    const rig = useRig();
    const daemonSets = '/apis/apps/v1/namespaces/kube-system/daemonsets';
    const manifestOn = (host) =>
      rig.machines[host].baton.layout.cluster(rig.cluster, 'manifests', 'note.yaml');
    const note = (text) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\ndata: {text: ${text}}\n`;
    const noteAt = async (host) =>
      (await rig.ask(host, '/api/v1/namespaces/default/configmaps/note')).data.text;
    const kubeProxyAt = (host) => rig.ask(host, `${daemonSets}/kube-proxy`);
    const problems = async () => (await rig.desk.json('status', rig.cluster)).addonProblems;
    const agentsAt = async (host) =>
      (await rig.ask(host, `${daemonSets}?labelSelector=k8s-app=konnectivity-agent`)).items.map(({ spec }) =>
        spec.template.spec.containers[0].args[0].replace('--proxy-server-host=', ''),
      );

    it('have agents for each host, and each new replica gets the manifests', async () => {
      await rig.create({ hosts: ['a'], network: { tunnel: true } });
      writeFile(manifestOn('a'), note('first'));
      await rig.apply({ hosts: three });
      await rig.serving(three);
      await expect.poll(() => agentsAt('c')).toEqual(three.map(addressOf));
      expect(three.map((host) => readFileSync(manifestOn(host), 'utf8'))).toEqual(
        three.map(() => note('first')),
      );
      await expect.poll(problems).toEqual([]);
    });

    it('follow the newest copy of a manifest, and name the hosts that lack it', async () => {
      writeFile(manifestOn('b'), note('second'));
      await expect.poll(() => noteAt('a')).toBe('second');
      await expect
        .poll(problems, { timeout: 90_000, interval: 3000 })
        .toEqual(
          ['a', 'c'].map((host) =>
            expect.stringContaining(`on host ${host}, manifests/note.yaml: host b has a newer file`),
          ),
        );
      expect(await noteAt('a')).toBe('second');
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

    it('do not go back to an older manifest when the host with the newest has left', async () => {
      await expect
        .poll(problems, { timeout: 90_000, interval: 3000 })
        .toEqual([expect.stringContaining('host b has a newer file')]);
      expect(await noteAt('c')).toBe('second');
      writeFile(manifestOn('c'), note('third'));
      await expect.poll(() => noteAt('c')).toBe('third');
    });
  },
);
