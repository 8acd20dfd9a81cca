import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { ensureTool, listTools } from '../../shared/tools/index.ts';
import { publishKine, refusal, saying, startMirror, tempDir, testSettings, writeProgram } from './support.ts';

const kubePrograms = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

function writeAll(dir: string, programs: string[], words: string): void {
  for (const program of programs) writeProgram(join(dir, program), saying(words));
}

afterEach(() => vi.unstubAllEnvs());

it("takes a version from the program, never from its directory's name", async () => {
  const own = tempDir();
  writeAll(join(own, 'v1.34.3'), kubePrograms, 'Kubernetes v1.33.4');
  writeAll(join(own, 'other'), kubePrograms, 'Kubernetes v1.34.3');
  const settings = testSettings({ ownDirs: [own] });
  expect(await ensureTool({ name: 'kubernetes', version: '1.34.3' }, settings)).toEqual({
    name: 'kubernetes',
    version: 'v1.34.3',
    origin: 'own',
    programs: Object.fromEntries(kubePrograms.map((program) => [program, join(own, 'other', program)])),
  });
  expect(existsSync(settings.cacheDir)).toBe(false);
});

it('passes over what is incomplete, mixed, too deep or absent, and says why', async () => {
  const own = tempDir();
  writeAll(join(own, 'incomplete'), kubePrograms.slice(0, 2), 'Kubernetes v1.34.3');
  writeAll(join(own, 'too', 'deep'), kubePrograms, 'Kubernetes v1.34.3');
  writeAll(join(own, 'mixed'), kubePrograms, 'Kubernetes v1.34.3');
  writeAll(join(own, 'mixed'), ['kube-scheduler'], 'Kubernetes v1.33.4');
  const lines: string[] = [];
  const settings = testSettings({ ownDirs: [own, join(own, 'absent')] });
  const error = await refusal(
    ensureTool({ name: 'kubernetes' }, settings, { onProgress: (l) => lines.push(l) }),
  );
  expect(error.code).toBe('ProgramUnavailable');
  expect(lines[0]).toMatch(/mixed differ in version: .*kube-scheduler is v1\.33\.4/);
  expect(lines[1]).toMatch(/absent in BATON_TOOLS_PATH: it does not exist/);
});

it('prefers any own copy to the cache, unless a version is asked', async () => {
  const mirror = await startMirror();
  publishKine(mirror);
  const own = tempDir();
  writeAll(join(own, 'build'), ['kine'], 'kine version dev (HEAD)');
  const settings = testSettings({ mirror: mirror.url, ownDirs: [own, join(own, 'build')] });
  const fetched = await ensureTool({ name: 'kine', version: 'v0.17.6' }, settings);
  const built = await ensureTool({ name: 'kine' }, settings);
  expect(fetched.origin).toBe('releases');
  expect(built).toMatchObject({ origin: 'own', version: 'dev' });
  expect(await ensureTool({ name: 'kine', version: 'dev' }, settings)).toEqual(built);
  expect(await listTools(settings)).toEqual([built, fetched]);
});

it('takes the newest copy in the first directory that has one', async () => {
  const [first, second] = [tempDir(), tempDir()];
  writeAll(first, ['nats-server'], 'nats-server: v2.9.25');
  writeAll(join(first, 'new'), ['nats-server'], 'nats-server: v2.10.1');
  writeAll(second, ['nats-server'], 'nats-server: v2.15.3');
  const tool = await ensureTool({ name: 'nats-server' }, testSettings({ ownDirs: [first, second] }));
  expect(tool.version).toBe('v2.10.1');
});

it.each([undefined, '99', '99.2', 'v99.2.0'])(
  "finds the system's Postgres when asked for %s",
  async (version) => {
    const dir = tempDir();
    writeAll(dir, ['postgres', 'initdb', 'pg_dump'], 'postgres (PostgreSQL) 99.2');
    vi.stubEnv('PATH', dir);
    expect(await ensureTool({ name: 'postgres', version }, testSettings())).toMatchObject({
      origin: 'system',
      version: 'v99.2.0',
      programs: { initdb: join(dir, 'initdb') },
    });
  },
);

it('says how to install a Postgres that it can neither find nor fetch', async () => {
  const dir = tempDir();
  writeAll(dir, ['postgres', 'initdb', 'pg_dump'], 'postgres (PostgreSQL) 990.1');
  vi.stubEnv('PATH', dir).stubEnv('MAMBA_EXE', '');
  expect(await refusal(ensureTool({ name: 'postgres', version: '99' }, testSettings()))).toMatchObject({
    code: 'ProgramUnavailable',
    message: expect.stringMatching(/postgres 99 .*micromamba is not on PATH.*apt install postgresql/),
  });
});

it.each(['../../etc', '1.34', 'latest', ''])('refuses the version %j', async (version) => {
  const settings = testSettings();
  expect((await refusal(ensureTool({ name: 'kubernetes', version }, settings))).code).toBe('BadRequest');
  expect(existsSync(settings.cacheDir)).toBe(false);
});

it('passes over your etcd 3.4 unless it is asked for, and takes a 3.5', async () => {
  const own = tempDir();
  writeAll(join(own, 'old'), ['etcd', 'etcdctl'], 'etcd Version: 3.4.16');
  const settings = testSettings({ ownDirs: [own] });
  const lines = [];
  const { message } = await refusal(
    ensureTool({ name: 'etcd' }, settings, { onProgress: (line) => lines.push(line) }),
  );
  expect(message).toMatch(/^cannot get etcd v3\.6\./);
  expect(lines[0]).toContain('passing over your v3.4.16');
  for (const want of [{ version: 'v3.4.16' }, { accepts: () => true }])
    expect((await ensureTool({ name: 'etcd', ...want }, settings)).version).toBe('v3.4.16');

  writeAll(join(own, 'newer'), ['etcd', 'etcdctl'], 'etcd Version: 3.5.21');
  expect((await ensureTool({ name: 'etcd' }, settings)).version).toBe('v3.5.21');
});

it('takes an earlier default from the cache only for a caller that accepts it', async () => {
  const mirror = await startMirror();
  publishKine(mirror, 'v0.16.4');
  const settings = testSettings({ mirror: mirror.url });
  await ensureTool({ name: 'kine', version: 'v0.16.4' }, settings);
  expect((await ensureTool({ name: 'kine', accepts: () => true }, settings)).version).toBe('v0.16.4');
  publishKine(mirror);
  expect((await ensureTool({ name: 'kine', accepts: () => false }, settings)).version).toBe('v0.17.6');
});
