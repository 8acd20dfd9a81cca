// @module-tag real

import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, chownSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  ensureTool,
  findGo,
  listTools,
  prepareKubernetesModule,
  programVersion,
} from '../../shared/tools/index.ts';
import { findMicromamba, onPath } from '../../shared/tools/paths.ts';
import { cannotRun } from '../support/skips.ts';
import {
  bundleEnsure,
  contentsOf,
  ensureInProcess,
  isRoot,
  isRunning,
  nobody,
  refusal,
  tempDir,
  testSettings,
  writeProgram,
  wrongModes,
} from './support.ts';

const noConda = !findMicromamba(process.env) && 'micromamba is not installed';
const noGo = !onPath('go', process.env) && 'Go is not on PATH';
const notRoot = !isRoot && 'becoming another user takes root';
const patient = { timeout: 10_000 };

afterEach(() => vi.unstubAllEnvs());

describe('with the real installers', { timeout: 600_000 }, () => {
  async function installEtcd(user?: typeof nobody): Promise<void> {
    const home = tempDir();
    if (user) chownSync(home, user.uid, user.gid);
    const cacheDir = join(home, 'cache');
    const env = { ...process.env, HOME: home, BATON_CACHE_DIR: cacheDir, BATON_TOOLS_SOURCE: 'packages' };
    const tool = await ensureInProcess(await bundleEnsure(), 'etcd@v3.4.16', {
      env: { ...env, BATON_TOOLS_PATH: '' },
      ...user,
    });

    expect(tool).toMatchObject({ version: 'v3.4.16', origin: 'packages' });
    expect(execFileSync(tool.programs.etcdctl as string, ['version'], { encoding: 'utf8' })).toContain(
      '3.4.16',
    );
    expect(wrongModes(cacheDir)).toEqual([]);
    const elsewhere = contentsOf(home).filter((path) => !path.startsWith('cache/etcd/v3.4.16'));
    expect(elsewhere).toEqual(['cache', 'cache/etcd']);
  }

  it.skipIf(cannotRun(noConda))(
    'installs etcd from conda-forge, and leaves nothing else',
    { tags: 'ci' },
    () => installEtcd(),
  );

  it.skipIf(cannotRun(noConda || notRoot))('does so as another user', () => installEtcd(nobody));

  it.skipIf(cannotRun(noConda || noGo)).each([
    [
      'kubernetes',
      'v1.34.99',
      /on conda-forge or as a Go module/,
      /v1\.34\.\d+, v1\.34\.\d+, v1\.35\.\d+ and v1\.35\.\d+/,
    ],
    ['kine', 'v0.999.0', /as a Go module/, /v0\.\d+\.\d+ and v0\.\d+\.\d+/],
    ['postgres', '99', /on conda-forge/, /v\d\d\.\d+\.0 and v\d\d\.\d+\.0/],
  ])(
    'says in one line that %s %s does not exist, and names the nearest',
    async (name, version, where, nearest) => {
      const settings = testSettings({ source: 'packages' });
      const lines = [];
      const error = await refusal(
        ensureTool({ name, version }, settings, { onProgress: (line) => lines.push(line) }),
      );
      expect(error.code).toBe('ProgramUnavailable');
      expect(error.message).toMatch(
        new RegExp(
          `^${name} ${version} does not exist ${where.source}\\. The nearest versions are ${nearest.source}$`,
        ),
      );
      expect(lines.join()).not.toContain('minutes on two cores');
      expect(contentsOf(settings.cacheDir)).toEqual([name]);
    },
  );

  it.skipIf(cannotRun(noGo))(
    'does not take a Go proxy that is down for a version that does not exist',
    async () => {
      vi.stubEnv('GOPROXY', 'http://127.0.0.1:1');
      const { message } = await refusal(
        ensureTool({ name: 'etcdutl', version: 'v3.6.999' }, testSettings({ source: 'packages' })),
      );
      expect(message).toMatch(/^cannot get etcdutl v3\.6\.999 from packages: .*connection refused/);
    },
  );

  it.skipIf(cannotRun(noConda))(
    'does not take a conda-forge that is down for a version that it lacks',
    async () => {
      const condarc = join(tempDir(), '.condarc');
      writeFileSync(
        condarc,
        'channel_alias: http://127.0.0.1:1\nmirrored_channels: {conda-forge: ["http://127.0.0.1:1/conda-forge"]}\nremote_max_retries: 0\n',
      );
      vi.stubEnv('CONDARC', condarc);
      const { message } = await refusal(ensureTool({ name: 'etcd' }, testSettings({ source: 'packages' })));
      expect(message).toMatch(
        /^cannot get etcd v3\.6\.18 from packages: conda-forge cannot be searched: .*127\.0\.0\.1:1/,
      );
    },
  );

  it.skipIf(cannotRun(noGo))('builds etcd from its modules, after saying how long that takes', async () => {
    const lines = [];
    const { programs } = await ensureTool({ name: 'etcd' }, testSettings({ source: 'packages' }), {
      onProgress: (line) => lines.push(line),
    });
    for (const program of [programs.etcd, programs.etcdctl])
      expect(await programVersion(program)).toBe('v3.6.18');
    expect(lines).toContainEqual(
      expect.stringMatching(/about 2 minutes on two cores.*quicker.*BATON_TOOLS_SOURCE=releases/),
    );
  });

  it.skipIf(cannotRun(noGo))(
    "prepares Kubernetes' module with its staged libraries, its runtime defaults and its version",
    async () => {
      const module = await prepareKubernetesModule(await findGo({ scratch: tempDir() }), 'v1.37.3');
      expect(readFileSync(join(module.dir, 'go.mod'), 'utf8')).toContain('godebug default=go1.26');
      writeFileSync(
        join(module.dir, 'main.go'),
        `package main
import ("fmt"; "k8s.io/client-go/pkg/version")
func main() { v := version.Get(); fmt.Println(v.GitVersion, v.Major, v.Minor) }`,
      );
      expect(await module.run(['run', ...module.flags, '.'])).toBe('v1.37.3 1 37');
    },
  );

  it.skipIf(cannotRun(noGo))('builds nats-server with Go, for this host', { tags: 'ci' }, async () => {
    vi.stubEnv('GOOS', 'windows');
    const tool = await ensureTool({ name: 'nats-server' }, testSettings({ source: 'packages' }));
    expect(await programVersion(tool.programs['nats-server'] as string)).toBe('v2.15.3');
  });
});

describe('with an installer that hangs', { tags: 'ci' }, () => {
  /** Puts on PATH a `go` that writes a good kine and then waits for a child. Returns that child's id. */
  function hangingGo(): () => Promise<number> {
    const dir = tempDir();
    const pidFile = join(dir, 'pid');
    const script = `#!/bin/sh
printf '#!/bin/sh\\necho kine version v0.17.6\\n' >"$GOBIN/kine"
chmod +x "$GOBIN/kine"
sleep 120 &
echo $! >${pidFile}.tmp && mv ${pidFile}.tmp ${pidFile}
wait
`;
    writeProgram(join(dir, 'go'), script);
    vi.stubEnv('PATH', `${dir}:${process.env.PATH}`);
    return async () => {
      await expect.poll(() => existsSync(pidFile), patient).toBe(true);
      const pid = Number(readFileSync(pidFile, 'utf8'));
      expect(isRunning(pid)).toBe(true);
      return pid;
    };
  }

  it('reports progress; and an abort ends its children and keeps nothing', async () => {
    const started = hangingGo();
    const settings = testSettings({ source: 'packages' });
    const controller = new AbortController();
    onTestFinished(() => controller.abort());
    const lines: string[] = [];
    const options = { signal: controller.signal, onProgress: (line: string) => lines.push(line) };
    const failure = refusal(ensureTool({ name: 'kine' }, settings, options));
    const grandchild = await started();
    await expect
      .poll(() => lines.at(-1), { timeout: 20_000 })
      .toMatch(/^kine v0\.17\.6: go, \d+ s: working$/);

    controller.abort(new Error('interrupted'));
    expect(await failure).toBe(controller.signal.reason);
    await expect.poll(() => isRunning(grandchild), patient).toBe(false);
    expect(contentsOf(settings.cacheDir)).toEqual(['kine']);
  });

  it('ends its children when Baton is killed, and what is left is not used', async () => {
    const started = hangingGo();
    const settings = testSettings({ source: 'packages' });
    const env = {
      PATH: process.env.PATH,
      BATON_CACHE_DIR: settings.cacheDir,
      BATON_TOOLS_SOURCE: 'packages',
    };
    const baton = spawn(process.execPath, [await bundleEnsure(), 'kine'], { env, stdio: 'ignore' });
    onTestFinished(() => void baton.kill('SIGKILL'));
    const grandchild = await started();

    baton.kill('SIGKILL');
    await expect.poll(() => isRunning(grandchild), patient).toBe(false);
    expect(contentsOf(settings.cacheDir)).toContain('kine/v0.17.6/bin/kine');
    expect(await listTools(settings)).toEqual([]);
  });
});

it.each([
  ['kine', 'neither go nor micromamba is on PATH'],
  ['etcd', 'neither go nor micromamba is on PATH'],
] as const)('says which installer %s lacks', async (name, cause) => {
  const dir = tempDir();
  writeProgram(join(dir, 'flock'), `#!/bin/sh\nexec ${onPath('flock', process.env)} "$@"\n`);
  vi.stubEnv('PATH', dir).stubEnv('MAMBA_EXE', '');
  const { message } = await refusal(ensureTool({ name }, testSettings({ source: 'packages' })));
  expect(message).toContain(cause);
  expect(message).toContain('BATON_TOOLS_SOURCE=releases');
});

it.each([
  ['go1.19.8', ''],
  ['go1.24.1', 'local'],
])('says that %s is too old, if it cannot fetch a newer one', async (have, switching) => {
  const dir = tempDir();
  writeProgram(join(dir, 'flock'), `#!/bin/sh\nexec ${onPath('flock', process.env)} "$@"\n`);
  writeProgram(
    join(dir, 'go'),
    `#!/bin/sh\nif [ "$1" = env ]; then echo ${have}; echo ${switching}; else echo 1.26.0; fi\n`,
  );
  vi.stubEnv('PATH', dir).stubEnv('MAMBA_EXE', '');
  const { message } = await refusal(ensureTool({ name: 'etcd' }, testSettings({ source: 'packages' })));
  expect(message).toContain(`it needs Go 1.26.0, but ${have} is installed`);
});

it("removes Go's read-only module cache for a user who has no home", async () => {
  const [bin, cacheDir] = [tempDir(), tempDir()];
  if (isRoot) chownSync(cacheDir, nobody.uid, nobody.gid);
  const script = `#!/bin/sh -e
for n in $(seq 100); do mkdir -p "$HOME/go/module$n" "$HOME/built/$n/deep"; : >"$HOME/go/module$n/go.mod"; done
chmod -R a-w "$HOME/go"
printf '#!/bin/sh\\necho kine version v0.17.6\\n' >"$GOBIN/kine"
chmod +x "$GOBIN/kine"
`;
  chmodSync(writeProgram(join(bin, 'go'), script), 0o755);
  const env = {
    PATH: `${bin}:${process.env.PATH}`,
    BATON_CACHE_DIR: cacheDir,
    BATON_TOOLS_SOURCE: 'packages',
  };
  await ensureInProcess(await bundleEnsure(), 'kine', { env, ...(isRoot && nobody) });
  expect(contentsOf(cacheDir).filter((path) => !path.startsWith('kine/v0.17.6'))).toEqual(['kine']);
});
