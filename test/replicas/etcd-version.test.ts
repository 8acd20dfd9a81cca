// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag slow-build

import { describe, expect, it } from 'vitest';
import { etcdMinors } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';
import { unnoticed } from './clients.ts';
import { obstacle, three, useRig } from './rig.ts';

describe.skipIf(cannotRun(obstacle))('three replicas on etcd', { timeout: 600_000 }, () => {
  const rig = useRig();
  const etcdVersions = () => three.map((host) => rig.recordOf(host).shared.programs.etcd.version);

  it('take the next minor of etcd one by one, unnoticed', async () => {
    const [old, next] = etcdMinors.slice(-2);
    await rig.create({ hosts: three, stack: ['store', 'front', 'server', 'controllerManager'] });
    await rig.serving(three);
    expect(etcdVersions()).toEqual([old, old, old]);
    await unnoticed(rig, three, () => rig.apply({ store: { kind: 'etcd', version: next } }));
    expect(etcdVersions()).toEqual([next, next, next]);
    await rig.serving(three);
  });
});
