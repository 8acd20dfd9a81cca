// @module-tag real
// @module-tag offline

import { copyFileSync, existsSync, mkdirSync, readdirSync, utimesSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Client } from '../../shared/client/client.ts';
import { argumentsOf } from '../../shared/system/procfs.ts';
import { tempDir, writeFile } from '../support/basics.ts';
import { addNode, addRunningPod, startRoll, unnoticed, untouched } from '../support/cluster.ts';
import { batonPath, Installation, versions } from '../support/installation.ts';
import { anotherRelease } from '../support/package.ts';

const cluster = 'prod';
const install = ['host', 'install', '--runner', 'process', '--account', userInfo().username];

/** Runs a command and kills it as it begins a step. */
async function killedAt(baton, step, ...args) {
  const command = baton.run(...args);
  for await (const line of command.iterable({ from: 'stderr' }))
    if (line.endsWith(`: ${step}`)) command.kill('SIGKILL');
  expect((await command).signal).toBe('SIGKILL');
}

const releaseOf = async (baton) => (await baton.json('host', 'status')).release;
const relayOf = (baton) => argumentsOf(baton.processes('relay')[0].pid)[0];

describe('an installed host', () => {
  let baton;
  const use = (version, faults) => {
    baton.program = anotherRelease(baton.layout.path('packages', version), version, faults);
  };
  const harmless = (work) => unnoticed(baton, cluster, () => untouched(baton, cluster, work));

  beforeAll(() => {
    baton = new Installation();
  });
  afterAll(async () => {
    baton.program = batonPath;
    await baton.destroy();
  });

  it('an install that is killed at any step goes on from there', { tags: 'ci' }, async () => {
    for (const step of ['release', 'login', 'preflight', 'leftovers', 'links', 'services', 'selfCheck'])
      await killedAt(baton, step, ...install);
    const { steps, installedVersion } = (await baton.json('host', 'status')).install;
    expect([installedVersion, steps.filter(({ phase }) => phase !== 'Done').map(({ name }) => name)]).toEqual(
      [undefined, ['selfCheck']],
    );
    const { exitCode, stderr } = await baton.run(...install);
    expect([exitCode, stderr]).toEqual([0, expect.stringMatching(/^install \S+: selfCheck$/)]);
    baton.client = await Client.connect(busAddress(baton.layout, 'operator', {}));
    await baton.apply({ name: cluster, stack: ['store', 'front', 'server'] });
    expect((await baton.run('host', 'rollback')).stderr).toContain('there is no previous release');
  });

  it.each([
    [
      'cannot read the state',
      { baton: "if (process.argv.includes('check')) throw new Error('unreadable');" },
      /unreadable.*runs on$/s,
    ],
    [
      'has a service that dies',
      { baton: "if (process.argv.includes('tenant-watcher')) process.exit(1);" },
      /tenant-watcher exited.*was undone/,
    ],
    [
      'has a relay that dies',
      { relay: 'process.exit(7);' },
      /relay did not take over: it exited with 7.*was undone/,
    ],
  ])(
    'an upgrade to a release that %s is undone, and fails no request',
    { tags: 'ci' },
    async (_, faults, words) => {
      const { current } = await releaseOf(baton);
      use('8.0.0', faults);
      const { exitCode, stderr } = await harmless(() => baton.run('host', 'upgrade'));
      expect([exitCode, stderr]).toEqual([1, expect.stringMatching(words)]);
      expect(await releaseOf(baton)).toEqual({
        current,
        selfCheck: expect.objectContaining({ passed: false }),
      });
      expect(relayOf(baton)).toContain(current);
      await expect.poll(async () => (await baton.client.services()).length).toBe(5);
      expect(baton.processes('supervisor')).toHaveLength(1);
    },
  );

  it('an upgrade waits for a running roll, a later roll waits for the upgrade, and the bad releases are removed', {
    tags: 'ci',
  }, async () => {
    const { current } = await releaseOf(baton);
    await baton.kube(cluster, '/api/v1/namespaces/default/serviceaccounts', {
      method: 'POST',
      body: { metadata: { name: 'default' } },
    });
    const removeNode = await addNode(baton, cluster, 'worker', versions.old);
    const endPod = await addRunningPod(baton, cluster, 'job', 'worker');
    const running = startRoll(baton, cluster, { id: 'running', watch: '2s' });
    await running.reached('^idling');

    use('9.0.0');
    const impatient = await baton.run('host', 'upgrade', '--wait', '1s');
    expect([impatient.exitCode, impatient.stderr]).toEqual([
      1,
      expect.stringContaining('waited 1s for roll running of prod'),
    ]);
    await unnoticed(baton, cluster, async () => {
      const upgrade = baton.json('host', 'upgrade');
      await expect.poll(() => baton.processes('upgrading')).toHaveLength(1);
      await baton.kill('host-authority');
      await expect.poll(() => baton.processes('host-authority')).toHaveLength(1);
      const later = startRoll(baton, cluster, { watch: '0s' });
      await endPod();
      const report = await running.report;
      expect([report.outcome, report.blindSeconds]).toEqual(['succeeded', 0]);
      await later.reached('^waiting: Baton is being upgraded');
      const { release } = await upgrade;
      expect(release).toMatchObject({
        previous: current,
        selfCheck: { passed: true },
        gc: { releases: expect.objectContaining({ length: 3 }) },
      });
      expect(relayOf(baton)).toContain(release.current);
      expect((await later.report).outcome).toBe('succeeded');
    });
    await removeNode();
    expect(baton.processes('old-relay')).toEqual([]);
    expect((await baton.run('host', 'upgrade')).stderr).toMatch(/^9\.0\.0\+\w+ is installed already$/);
  });

  it('an upgrade that was killed half way is finished by another, or left by a rollback', async () => {
    const { current, previous } = await releaseOf(baton);
    use('10.0.0');
    // As in an operator's shell.
    baton.env.BATON_NATS_LOGIN = tempDir();
    await harmless(async () => {
      await killedAt(baton, 'selfCheck', 'host', 'upgrade');
      expect((await baton.json('host', 'rollback')).release).toMatchObject({ current, previous });
      await killedAt(baton, 'services', 'host', 'upgrade');
      expect((await baton.json('host', 'upgrade')).release).toMatchObject({
        current: expect.stringMatching(/^10\./),
        previous: current,
        gc: { releases: [previous] },
      });
    });
    delete baton.env.BATON_NATS_LOGIN;
  });

  it('a rollback replaces a relay that hangs', async () => {
    const { previous } = await releaseOf(baton);
    process.kill(baton.processes('relay')[0].pid, 'SIGSTOP');
    expect((await baton.json('host', 'rollback')).release.current).toBe(previous);
    expect(relayOf(baton)).toContain(previous);
    expect((await baton.kube(cluster, '/version')).gitVersion).toBe(versions.old);
  });
});

it("garbage collection removes the old programs of the host's own cache that nothing uses, and none of a shared one", async () => {
  const baton = new Installation();
  onTestFinished(() => baton.destroy());
  const shared = baton.env.BATON_CACHE_DIR;
  const [own, other] = [baton.layout.path('cache'), tempDir()];
  function entry(cache, name, ageDays) {
    const manifest = writeFile(
      join(cache, name, 'baton-tool.json'),
      JSON.stringify({ version: 'v1.0.0', origin: 'releases' }),
    );
    const time = new Date(Date.now() - ageDays * 864e5);
    utimesSync(manifest, time, time);
    return dirname(manifest);
  }
  baton.env.BATON_TOOLS_PATH = ['nats-server', 'etcd', 'etcdutl']
    .flatMap((name) =>
      readdirSync(join(shared, name))
        .filter((each) => each[0] === 'v')
        .map((each) => join(shared, name, each)),
    )
    .join(':');
  baton.env.BATON_CACHE_DIR = undefined;
  await baton.json(...install);
  const inUse = entry(own, `kubernetes/${versions.old}`, 30);
  mkdirSync(join(inUse, 'bin'));
  for (const program of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'])
    copyFileSync(join(shared, 'kubernetes', versions.old, 'bin', program), join(inUse, 'bin', program));
  await baton.apply({ name: cluster, stack: ['store', 'front', 'server'] });
  await baton.json('delete', cluster);
  const [unused, fresh, foreign] = [
    entry(own, 'kine/v1.0.0', 30),
    entry(own, 'k3s/v1.0.0', 1),
    entry(other, 'kine/v1.0.0', 30),
  ];

  expect((await baton.json('host', 'gc')).release.gc.programs).toEqual(['kine/v1.0.0']);
  baton.env.BATON_CACHE_DIR = other;
  await baton.json(...install);
  await baton.json('host', 'gc');
  expect([inUse, unused, fresh, foreign].map(existsSync)).toEqual([true, false, true, true]);
});
