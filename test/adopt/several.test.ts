// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone

// kubeadm's control plane on three hosts, with its etcd on the hub. Each test goes on from the one before.

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from 'vitest';
import { paths } from '../../shared/kube/objects.ts';
import { addNote, loaded, notesAt } from '../replicas/clients.ts';
import { controllersWork, withOneLeader } from '../replicas/leaders.ts';
import { addressOf, obstacle, three, useRig } from '../replicas/rig.ts';
import { eventually } from '../support/cluster.ts';
import { layOutKubeadm } from '../support/kubeadm.ts';
import { cannotRun } from '../support/skips.ts';

const controllers = ['kube-controller-manager', 'kube-scheduler'];
/** Each host has a /run of its own. */
const stop = 'kill $(cat /run/kube-*.pid)';

describe.skipIf(cannotRun(obstacle))('a control plane with three servers', () => {
  const rig = useRig();
  const adopt = (host, ...flags) => rig.machines[host].baton.run('adopt', ...flags);
  const at = (host) => `${addressOf(host)}:${rig.spec.port}`;
  const holders = () =>
    Promise.all(
      controllers.map(async (name) => (await rig.ask('c', `${paths.leases}/${name}`)).spec.holderIdentity),
    );

  beforeAll(async () => {
    const dir = join(rig.fileDir, 'kubeadm');
    const old = await layOutKubeadm(dir, { etcdAddress: '198.18.0.1', sans: three.map(addressOf) });
    const start = (host, name, ...flags) =>
      rig.machines[host].host.daemon(name, 'sh', [
        ...['-c', `echo $$ >/run/${name}.pid; exec "$@"`, name],
        ...[old.programs[name], ...old.commandOf(name), ...flags],
      ]);
    // A host's own login may not apply a cluster file.
    for (const host of three) rig.machines[host].baton.env.BATON_NATS_LOGIN = rig.desk.env.BATON_NATS_LOGIN;
    rig.hub.daemon('etcd', old.programs.etcd, old.etcdArgs);
    Object.assign(rig, { spec: { name: 'old', port: old.endpoint.port }, credential: old.endpoint });
    // The last host to be adopted starts first, and so has the leases.
    for (const host of three.toReversed()) {
      start(host, 'kube-apiserver', `--advertise-address=${addressOf(host)}`);
      await eventually(() =>
        rig.ask(host, '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:kube-scheduler'),
      );
      for (const name of controllers) start(host, name);
      await eventually(holders);
    }
    await eventually(async () => expect(await rig.endpointsAt('a')).toEqual(three.map(addressOf)));
    await addNote(rig, 'a', 'kept');
  }, 300_000);

  it('is adopted on its first host, which leaves the leases and the endpoint to the old servers', async () => {
    const before = await holders();
    const { exitCode, all } = await loaded(rig, ['b'], () =>
      adopt('a', 'old', '--yes', '--stop-command', stop),
    );
    expect([exitCode, all]).toEqual([
      0,
      expect.stringContaining(`Old servers of old still run at ${at('b')}, ${at('c')}`),
    ]);
    expect(await holders()).toEqual(before);

    await eventually(async () => expect(await rig.endpointsAt('a')).toEqual(['b', 'c'].map(addressOf)));
    const version = async () =>
      (await rig.ask('a', `${paths.endpointSlices}/kubernetes`)).metadata.resourceVersion;
    const settled = await version();
    await sleep(12_000);
    expect(await version()).toBe(settled);
    expect(await rig.desk.refusal('roll', 'old')).toContain('EndpointSlice');
  });

  it('is not adopted a second time under another name', async () => {
    const { exitCode, all } = await adopt('b', 'twin', '--yes', '--stop-command', stop);
    expect([exitCode, all]).toEqual([
      1,
      expect.stringContaining('host a has adopted this control plane as old'),
    ]);
    expect(rig.recordOf('b', 'twin')).toBeUndefined();
  });

  it('serves on if the adoption of a further host is interrupted', async () => {
    await adopt('b', 'old', '--yes', '--stop-command', 'kill -INT $PPID');
    await eventually(() =>
      expect([rig.recordOf('b').state, rig.lineupAt('a')]).toEqual(['stopped', { a: 'serving' }]),
    );
    expect(await notesAt(rig, 'b')).toEqual(['kept']);
  });

  it('has each further host made a replica, unnoticed by the clients of the others', async () => {
    const before = await holders();
    const second = await loaded(rig, ['a'], () => adopt('b', 'old', '--yes', '--stop-command', stop));
    expect([second.exitCode, second.all]).toEqual([0, expect.stringContaining(`still run at ${at('c')}.`)]);
    expect(await holders()).toEqual(before);

    expect(await rig.endpointsAt('a')).toEqual([addressOf('c')]);
    expect(await rig.desk.refusal('roll', 'old')).toContain('EndpointSlice');

    const last = await loaded(rig, ['a'], () => adopt('c', 'old', '--yes', '--stop-command', stop));
    expect([last.exitCode, last.all]).toEqual([0, expect.stringContaining('No old server of old is left')]);
    await rig.serving(three);
    for (const host of three) expect(await notesAt(rig, host)).toEqual(['kept']);
    await withOneLeader(rig, three, () => controllersWork(rig, 'c', 'inherited'));
  });
});
