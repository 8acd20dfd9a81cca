// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone

import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { writeFile } from '../support/basics.ts';
import { cannotRun } from '../support/skips.ts';
import { obstacle, three, useRig } from './rig.ts';

describe.skipIf(cannotRun(obstacle))('the replicas of a cluster', { timeout: 600_000 }, () => {
  const rig = useRig();
  const manifestOn = (host) => rig.machines[host].baton.layout.cluster(rig.cluster, 'manifests', 'note.yaml');
  const note = (text) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\ndata: {text: ${text}}\n`;
  const noteAt = async (host) =>
    (await rig.ask(host, '/api/v1/namespaces/default/configmaps/note')).data.text;
  const problems = async () => (await rig.desk.json('status', rig.cluster)).addonProblems;

  it('each get the manifests as they join', async () => {
    await rig.create({ hosts: ['a'], stack: ['store', 'front', 'server'] });
    writeFile(manifestOn('a'), note('first'));
    await rig.apply({ hosts: three });
    await rig.serving(three);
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

  it('do not go back to an older manifest when the host with the newest has left', async () => {
    await rig.apply({ hosts: ['c'] });
    await expect
      .poll(problems, { timeout: 90_000, interval: 3000 })
      .toEqual([expect.stringContaining('host b has a newer file')]);
    expect(await noteAt('c')).toBe('second');
    writeFile(manifestOn('c'), note('third'));
    await expect.poll(() => noteAt('c')).toBe('third');
  });
});
