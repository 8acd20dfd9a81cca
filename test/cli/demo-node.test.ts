// @module-tag real
// @module-tag offline
// @module-tag root

import { existsSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it, onTestFinished } from 'vitest';
import { planCgroups } from '../../cli/commands/demo/node/cgroups.ts';
import { checkMachine } from '../../cli/commands/demo/node/requirements.ts';
import { allPids } from '../../shared/system/procfs.ts';
import { batonPath, versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';

function obstacle() {
  try {
    return checkMachine();
  } catch (error) {
    return error.message;
  }
}

/** What a kubelet, containerd or kube-proxy changes on a machine that it has to itself. */
async function machine() {
  const settings = ['vm/overcommit_memory', 'kernel/panic', 'kernel/panic_on_oops', 'net/ipv4/ip_forward'];
  const made = ['/lib/modules', '/opt/containerd', '/etc/cni', '/var/lib/kubelet', '/var/log/pods'];
  return {
    settings: settings.map((name) => readFileSync(`/proc/sys/${name}`, 'utf8')),
    paths: [...made, '/run/containerd', '/usr/libexec/kubernetes'].filter(existsSync),
    mounts: readFileSync('/proc/self/mounts', 'utf8'),
    interfaces: Object.keys(networkInterfaces()),
    rules: (await execa('nft', ['list', 'ruleset'])).stdout,
    cgroups: planCgroups('').flatMap(({ dir }) =>
      readdirSync(dir).filter((name) => /^baton-demo-/.test(name)),
    ),
  };
}

function pidNamespaceOf(pid) {
  try {
    return readlinkSync(`/proc/${pid}/ns/pid`);
  } catch {
    return undefined;
  }
}

/** Starts the demo, and returns once its application answers. */
async function startDemo() {
  const before = await machine();
  const temporary = mkdtempSync(join(tmpdir(), 'baton-demo-test-'));
  const flags = ['--node', '--from', versions.old, '--to', versions.new, '--json'];
  const demo = execa(process.execPath, [batonPath, 'demo', ...flags], {
    env: { TMPDIR: temporary },
    reject: false,
  });
  onTestFinished(async () => {
    demo.kill('SIGTERM');
    await demo;
    rmSync(temporary, { recursive: true });
  });
  let progress = '';
  demo.stderr.on('data', (chunk) => {
    progress += chunk;
  });
  await expect.poll(() => progress, { timeout: 240_000 }).toMatch(/calls the Service|^baton: /m);
  expect(progress).toContain('calls the Service');

  const unshare = readFileSync(`/proc/${demo.pid}/task/${demo.pid}/children`, 'utf8').trim();
  const sandbox = readlinkSync(`/proc/${unshare}/ns/pid_for_children`);
  const inSandbox = () => allPids().filter((pid) => pidNamespaceOf(pid) === sandbox);
  expect(inSandbox().length).toBeGreaterThan(10);

  async function expectNothingLeft() {
    expect(inSandbox()).toEqual([]);
    expect(readdirSync(temporary)).toEqual([]);
    expect(await machine()).toEqual(before);
  }
  return { demo, expectNothingLeft };
}

describe.skipIf(cannotRun(obstacle()))('the demo with a node', { timeout: 600_000 }, () => {
  it('keeps a web application answering until kube-proxy has followed the roll', async () => {
    const { demo, expectNothingLeft } = await startDemo();
    const { exitCode, stdout, stderr } = await demo;
    expect(exitCode, `${stdout}\n${stderr}`).toBe(0);
    const { report, load, traffic } = JSON.parse(stdout);
    expect({ report, load, traffic }).toMatchObject({
      report: { outcome: 'succeeded', toVersion: versions.new },
      load: { failures: 0 },
      traffic: { failures: 0, podRestarts: 0, kubeProxy: { from: versions.old, to: versions.new } },
    });
    expect(traffic.requests).toBeGreaterThan(100);
    await expectNothingLeft();
  });

  it('leaves the machine as it was after Ctrl-C', async () => {
    const { demo, expectNothingLeft } = await startDemo();
    demo.kill('SIGINT');
    expect(await demo).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('baton: interrupted') });
    await expectNothingLeft();
  });
});
