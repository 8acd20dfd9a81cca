// @module-tag real
// @module-tag offline
// @module-tag root

import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { toolSettings } from '../../shared/tools/index.ts';
import { writeFile } from '../support/basics.ts';
import { eventually } from '../support/cluster.ts';
import { exampleText } from '../support/examples.ts';
import { missingForDocker, startDocker } from '../support/host/docker.ts';
import { TestHost } from '../support/host/host.ts';
import { kubectlProgram } from '../support/host/kubectl.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { versions } from '../support/installation.ts';
import { checkout } from '../support/package.ts';
import { endpointOf, unnoticedFrom } from '../support/remote-load.ts';
import { cannotRun } from '../support/skips.ts';

/** An engine of your own, which pulls the makers' images. Otherwise one is started in a test host. */
const ownEngine = process.env.BATON_TEST_DOCKER;
const obstacle = ownEngine ? undefined : whyNoHost(missingForDocker());
const project = `baton-test-${process.pid}`;
let host;
let environment;
let endpoint;

const compose = (args, options = {}) =>
  execa('docker', ['compose', '--project-name', project, ...args], { cwd: checkout, ...options });
const baton = async (command, options = { stdin: 'ignore' }) =>
  JSON.parse(
    (await compose(['run', '--rm', '--no-deps', '-T', 'baton', ...command.split(' '), '--json'], options))
      .stdout,
  );
const underLoad = (work) =>
  unnoticedFrom((args) => compose(['exec', '-T', 'host', 'node', ...args]), endpoint, work);
const restart = (service) => environment.getContainer(`${service}-1`).restart({ timeout: 10_000 });
const pids = async (which = () => true) =>
  (await baton('status prod')).members.filter(which).map(({ pid }) => pid);
const isReady = (slot) =>
  eventually(async () => expect(await baton('status prod')).toMatchObject({ ready: true, activeSlot: slot }));

describe.skipIf(cannotRun(obstacle))('docker-compose.yml', () => {
  beforeAll(async () => {
    if (ownEngine) Object.assign(process.env, { DOCKER_HOST: ownEngine, BATON_PUBLISH: '127.0.0.1:0' });
    else {
      host = await TestHost.start('engine');
      Object.assign(process.env, await startDocker(host), { BATON_PROGRAMS: toolSettings().cacheDir });
    }
    // Its reaper is an image to pull. It reads all of these as it loads.
    process.env.TESTCONTAINERS_RYUK_DISABLED = 'true';
    const { DockerComposeEnvironment, Wait } = await import('testcontainers');
    environment = await new DockerComposeEnvironment(checkout, 'docker-compose.yml')
      .withProjectName(project)
      .withBuild()
      .withDefaultWaitStrategy(Wait.forHealthCheck())
      .withWaitStrategy('setup-1', Wait.forOneShotStartup())
      .withWaitStrategy('host-1', Wait.forSuccessfulCommand('true'))
      .up();
  });
  afterAll(async () => {
    if (host) await host.destroy();
    else await environment?.down({ removeVolumes: true });
  });

  it('runs a cluster on its Postgres, and rolls it to the next minor under load', async () => {
    await baton('apply -f -', { input: exampleText('compose-cluster') });
    const kubeconfig = await baton('kubeconfig prod --server https://127.0.0.1:6443');
    endpoint = endpointOf(kubeconfig);
    const report = await underLoad(() => baton(`roll prod --to ${versions.new}`));
    expect(report).toMatchObject({ outcome: 'succeeded', backup: expect.any(String) });
    if (!host) return;
    const path = writeFile(join(host.dir, 'kubeconfig'), JSON.stringify(kubeconfig));
    const published = await host.run(kubectlProgram.program, [
      '--kubeconfig',
      path,
      'get',
      '--raw',
      '/version',
    ]);
    expect(JSON.parse(published.stdout).gitVersion).toBe(versions.new);
  });

  it("runs the commands that need the host's files, and lists the credentials that they issue", async () => {
    expect((await baton('join-token prod')).command).toContain('kubeadm');
    await baton('node-config prod worker');
    expect((await baton('credentials prod')).map(({ user }) => user)).toEqual([
      expect.stringContaining('baton:user:'),
      'system:node:worker',
    ]);
  });

  it('restarting a container that holds neither a member nor the relay costs no request', async () => {
    const before = await pids();
    await underLoad(() =>
      Promise.all(['nats', 'roll-scheduler', 'tenant-watcher', 'host-authority'].map(restart)),
    );
    await isReady('b');
    expect(await pids()).toEqual(before);
  });

  it.each([
    ['front-agent', 'the relay', 2],
    ['slot-placer', 'the members', 0],
  ])('restarting %s restores %s from the record', async (service, _, survivors) => {
    // Controllers exit if the store is away for ten seconds.
    const serving = () => pids(({ name }) => name === 'kine' || name === 'kube-apiserver');
    const before = await serving();
    await restart(service);
    await isReady('b');
    await underLoad(async () => {});
    expect((await serving()).filter((pid) => before.includes(pid))).toHaveLength(survivors);
  });

  it('restarting host restores both', async () => {
    await compose(['restart', 'host']);
    await isReady('b');
    await underLoad(async () => {});
  });
});
