// @module-tag real

import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { listIfPresent, readIfPresent } from '../../shared/system/files.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { batonPath, versions } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const { cacheDir } = toolSettings();
const nobody = { uid: 65_534, gid: 65_534 };
const otherUserCanRun =
  process.getuid() === 0 &&
  !(
    await execa(process.execPath, ['-e', 'fs.readdirSync(process.argv[1])', cacheDir], {
      ...nobody,
      cwd: '/',
      reject: false,
    })
  ).failed;

/** Runs the demo from a copy of the build, with a temporary directory of its own to check afterwards. */
function startDemo(options = {}, wrapper = [], flags = ['--from', versions.old, '--to', versions.new]) {
  const dir = mkdtempSync(join(tmpdir(), 'baton-demo-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const temporary = join(dir, 'tmp');
  cpSync(dirname(batonPath), join(dir, 'dist'), { recursive: true });
  cpSync(join(batonPath, '../../package.json'), join(dir, 'package.json'));
  mkdirSync(temporary);
  chmodSync(dir, 0o755);
  chmodSync(temporary, 0o777);
  const env = { TMPDIR: temporary, BATON_CACHE_DIR: cacheDir, ...options.env };
  const demo = execa({
    cwd: dir,
    reject: false,
    ...options,
    env,
  })`${[...wrapper, process.execPath, 'dist/baton.js', 'demo', ...flags, '--json']}`;
  let progress = '';
  demo.stderr.on('data', (chunk) => {
    progress += chunk;
  });

  function expectNothingLeft() {
    const mentions = (pid) =>
      ['cmdline', 'environ'].some((file) => safeRead(`/proc/${pid}/${file}`).includes(temporary));
    expect(listIfPresent('/proc').filter((pid) => /^\d+$/.test(pid) && mentions(pid))).toEqual([]);
    expect(readdirSync(temporary)).toEqual([]);
  }
  return { demo, progress: () => progress, expectNothingLeft };
}

function safeRead(path) {
  try {
    return readIfPresent(path) ?? '';
  } catch {
    return '';
  }
}

async function expectCleanRoll(options) {
  const flags = ['--from', versions.old, '--to', versions.new, '--front', 'terminate'];
  const { demo, expectNothingLeft } = startDemo(options, [], flags);
  const { exitCode, stdout, stderr } = await demo;
  expect(exitCode, `${stdout}\n${stderr}`).toBe(0);
  const { store, report, load } = JSON.parse(stdout);
  expect({ store, report, load }).toMatchObject({
    store: 'kine',
    report: { outcome: 'succeeded', fromVersion: versions.old, toVersion: versions.new },
    load: { failures: 0 },
  });
  expect(load.requests).toBeGreaterThan(100);
  expectNothingLeft();
}

// One whole demo is enough: as root it runs as another user, which no other test does.
it(
  `the demo rolls a control plane as ${otherUserCanRun ? 'a user other than root' : 'this user'}`,
  { tags: 'ci' },
  () => expectCleanRoll(otherUserCanRun ? nobody : undefined),
);

it('the demo cleans up after Ctrl-C in the middle of the roll', async () => {
  const { demo, progress, expectNothingLeft } = startDemo();
  await expect.poll(progress).toContain('placing: starting kube-apiserver');
  demo.kill('SIGINT');
  expect(await demo).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('interrupted') });
  expectNothingLeft();
});

it.each([
  [['--from', 'v1.35.12', '--to', 'v1.37.3'], 'cannot roll from v1.35.12 to v1.37.3'],
  [['--to', 'latest'], 'to: expected a version'],
  [['--front', 'open'], 'terminate'],
])('the demo refuses %j before it fetches anything', async (flags, words) => {
  const { demo, expectNothingLeft } = startDemo({}, [], flags);
  const { exitCode, stderr } = await demo;
  expect([exitCode, stderr.split('\n')]).toEqual([2, [expect.stringContaining(words)]]);
  expectNothingLeft();
});

const hideSystemPostgres = [
  'unshare',
  '--map-root-user',
  '--mount',
  'sh',
  '-c',
  '! [ -d /usr/lib/postgresql ] || mount -t tmpfs none /usr/lib/postgresql && exec "$@"',
  'sh',
];
const canHide = !(await execa({ reject: false })`${[...hideSystemPostgres, 'true']}`).failed;
const obstacle = !canHide && 'hiding Postgres takes a mount namespace';

it.skipIf(cannotRun(obstacle))('the demo uses etcd, and says so, where no Postgres can be had', async () => {
  const own = await Promise.all(
    [['kubernetes', versions.old], ['kubernetes', versions.new], ['etcd'], ['etcdutl'], ['nats-server']].map(
      (tool) => programsOf(...tool),
    ),
  );
  const cache = mkdtempSync(join(tmpdir(), 'baton-empty-cache-'));
  onTestFinished(() => rmSync(cache, { recursive: true }));
  const env = {
    PATH: '/usr/bin:/bin',
    BATON_CACHE_DIR: cache,
    BATON_TOOLS_SOURCE: 'packages',
    BATON_TOOLS_PATH: own.map((programs) => dirname(Object.values(programs)[0])).join(':'),
  };
  const { demo, progress, expectNothingLeft } = startDemo({ env }, hideSystemPostgres, []);
  await expect.poll(progress).toContain('Starting clients');
  demo.kill('SIGINT');
  expect((await demo).stderr).toContain(
    `Using Kubernetes ${versions.old} and ${versions.new}, the newest two minors`,
  );
  expect((await demo).stderr).toMatch(/Using etcd instead of kine on Postgres[\s\S]*control plane on etcd/);
  expectNothingLeft();
});
