// @module-tag real
// @module-tag offline
// @module-tag root

import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { killedForMemory } from '../../shared/system/runner/limits.ts';
import { smallStack } from '../support/cluster.ts';
import { BootedHost, missingForBoot } from '../support/host/booted.ts';
import { HostedInstallation } from '../support/host/installation.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { versions } from '../support/installation.ts';
import { programsOf, standIns, whenRun } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const cluster = 'prod';
const mi = 2 ** 20;
let host;
let baton;

const fileWith = (resources, fields) => ({ name: cluster, stack: smallStack, resources, ...fields });
const instanceOf = (name) => baton.member(cluster, name).instance;
async function memoryOf(name) {
  const { stdout } = await host.run('systemctl', [
    'show',
    '--value',
    '-p',
    'MemoryMax',
    instanceOf(name).unit,
  ]);
  return Number(stdout) / mi;
}

describe.skipIf(cannotRun(whyNoHost(missingForBoot())))('a cluster with limits', () => {
  const first = { server: { memory: '768Mi', cpu: 1 }, store: { memory: '256Mi' } };

  beforeAll(async () => {
    host = await BootedHost.start('limits', { limits: true });
    baton = new HostedInstallation(host);
    baton.configure({
      runner: 'systemd',
      programDirs: [baton.layout.path('programs')],
      bounds: { watch: '0s' },
    });
    await baton.up();
    await baton.apply(fileWith(first));
  });
  afterAll(async () => {
    await host?.destroy();
    await baton?.destroy();
  });

  it('runs its members within them, and tells Go', async () => {
    expect([await memoryOf('kube-apiserver'), await memoryOf('etcd')]).toEqual([768, 256]);
    const { stdout } = await host.run('cat', [`/proc/${instanceOf('kube-apiserver').pid}/environ`]);
    expect(stdout.split('\0')).toContain('GOMEMLIMIT=614MiB');
  });

  it('counts against a second cluster', async () => {
    const [{ capacity }] = await baton.json('hosts');
    expect(capacity.promised).toEqual({ memoryBytes: (2 * 768 + 256) * mi, milliCpus: 2000 });
    const second = fileWith({ server: { cpu: 9999 } }, { name: 'second' });
    expect(await baton.refusal('apply', '-f', baton.file(second))).toContain('of cpu left to promise');
  });

  it('keeps its old slot if the new one is killed for its memory, and says so', async () => {
    const before = instanceOf('kube-apiserver');
    const greedy = whenRun(`exec bash -c 'exec tail -n1 <(head -c 1G /dev/zero) >/dev/null'`);
    const programs = await programsOf('kubernetes', versions.new);
    onTestFinished(standIns(baton.layout.path('programs'), programs, { 'kube-apiserver': greedy }));
    const file = baton.file(fileWith(first, { version: versions.new }));
    expect(await baton.refusal('apply', '-f', file)).toContain(`may use 768Mi, and ${killedForMemory}`);
    expect(instanceOf('kube-apiserver')).toEqual(before);
  });

  it('changes them by a roll, without a restart of its store', async () => {
    const before = instanceOf('etcd');
    const next = fileWith({ server: { memory: '1Gi' }, store: { memory: '512Mi' } });
    expect(await baton.apply(next)).toMatchObject({ action: 'roll' });
    expect(await memoryOf('kube-apiserver')).toBe(1024);
    await expect.poll(() => memoryOf('etcd')).toBe(512);
    expect(instanceOf('etcd')).toEqual(before);
  });

  it('keeps them when it is ejected', async () => {
    const out = baton.layout.path('ejected');
    await baton.json('eject', cluster, '--out', out);
    const script = (name) => readFileSync(`${out}/members/${name}.sh`, 'utf8');
    expect(script('etcd')).toContain(`MemoryMax=${512 * mi}`);
    expect(script('kube-apiserver')).toMatch(new RegExp(`MemoryMax=${1024 * mi}.*GOMEMLIMIT=`, 's'));
  });
});
