import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, chownSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { ensureTool, listTools, programVersion } from '../../../shared/tools/index.ts';
import { findMicromamba, onPath } from '../../../shared/tools/paths.ts';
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

const noConda = !findMicromamba(process.env);
const noGo = !onPath('go', process.env);
const patient = { timeout: 10_000 };

afterEach(() => vi.unstubAllEnvs());

describe('with the real installers', { timeout: 600_000 }, () => {
  async function installEtcd(user?: typeof nobody): Promise<void> {
    const home = tempDir();
    if (user) chownSync(home, user.uid, user.gid);
    const cacheDir = join(home, 'cache');
    const env = { ...process.env, HOME: home, BATON_CACHE_DIR: cacheDir, BATON_TOOLS_SOURCE: 'packages' };
    const tool = await ensureInProcess(await bundleEnsure(), 'etcd', {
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

  it.skipIf(noConda)('installs etcd from conda-forge, and leaves nothing else', () => installEtcd());

  it.skipIf(noConda || !isRoot)('does so as another user', () => installEtcd(nobody));

  it.skipIf(noConda)('names the tool, the version, the source and the cause of a miss', async () => {
    const settings = testSettings({ source: 'packages' });
    expect(await refusal(ensureTool({ name: 'kubernetes', version: 'v1.34.99' }, settings))).toMatchObject({
      code: 'ProgramUnavailable',
      message: expect.stringMatching(/^cannot get kubernetes v1\.34\.99 from packages: .*does not exist/),
    });
    expect(contentsOf(settings.cacheDir)).toEqual(['kubernetes']);
  });

  it.skipIf(noGo)('builds nats-server with Go, for this host', async () => {
    vi.stubEnv('GOOS', 'windows');
    const tool = await ensureTool({ name: 'nats-server' }, testSettings({ source: 'packages' }));
    expect(await programVersion(tool.programs['nats-server'] as string)).toBe('v2.15.3');
  });
});

describe('with an installer that hangs', () => {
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
  ['etcd', 'micromamba is not on PATH'],
] as const)('says which installer %s lacks', async (name, cause) => {
  const dir = tempDir();
  writeProgram(join(dir, 'flock'), `#!/bin/sh\nexec ${onPath('flock', process.env)} "$@"\n`);
  vi.stubEnv('PATH', dir).stubEnv('MAMBA_EXE', '');
  const { message } = await refusal(ensureTool({ name }, testSettings({ source: 'packages' })));
  expect(message).toContain(cause);
  expect(message).toContain('BATON_TOOLS_SOURCE=releases');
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
