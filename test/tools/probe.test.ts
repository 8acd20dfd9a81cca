import { join } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { programVersion } from '../../shared/tools/index.ts';
import { run } from '../../shared/tools/subprocess.ts';
import { isRunning, refusal, saying, tempDir, writeProgram } from './support.ts';

const program = (script: string): string => writeProgram(join(tempDir(), 'program'), script);

afterEach(() => vi.unstubAllEnvs());

it.each([
  ['Kubernetes v1.34.3', 'v1.34.3'],
  ['etcd Version: 3.4.16\nGo Version: go1.13.15', 'v3.4.16'],
  ['nats-server: v2.9.25', 'v2.9.25'],
  ['kine version v0.17.6 (HEAD)', 'v0.17.6'],
  ['kine version dev (HEAD)', 'dev'],
  ['k3s version v1.30.6+k3s1 (1829eaae)\ngo version go1.22.8', 'v1.30.6+k3s1'],
  ['postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)', 'v15.18.0'],
  ['pg_dump (PostgreSQL) 9.6.24', 'v9.6.24'],
  ['postgres (PostgreSQL) 18beta1', 'v18.0.0-beta1'],
])('reads %j as %s', async (words, version) => {
  expect(await programVersion(program(saying(words)))).toBe(version);
});

it("fails in the program's own words, even if they hold a version", async () => {
  const path = program('#!/bin/sh\necho "needs libicu 72.1.0" >&2\nexit 127\n');
  expect(await refusal(programVersion(path))).toMatchObject({
    code: 'ProgramUnavailable',
    message: `${path} --version exited with 127: needs libicu 72.1.0`,
  });
});

it('says that a program is missing', async () => {
  expect(await refusal(programVersion(join(tempDir(), 'absent')))).toMatchObject({
    code: 'ProgramUnavailable',
    message: expect.stringMatching(/cannot run .*absent: .*does not exist/),
  });
});

it('keeps a flood of output out of its message', async () => {
  const { message } = await refusal(
    programVersion(program('#!/bin/sh\nhead -c 5000000 /dev/zero | tr "\\0" x\n')),
  );
  expect(message).toContain('gave no version: xxx');
  expect(message.length).toBeLessThan(1000);
});

it("keeps Baton's environment from the program", async () => {
  vi.stubEnv('KINE_ENDPOINT', 'v9.9.9');
  expect(await programVersion(program('#!/bin/sh\necho $KINE_ENDPOINT v1.0.0\n'))).toBe('v1.0.0');
});

it('ends a program that never finishes, and its child', async () => {
  const options = { env: process.env, cwd: '/', timeoutMs: 1000 };
  const { output, problem } = await run('/bin/sh', ['-c', 'sleep 600 & echo $!; wait'], options);
  expect(problem).toBe('did not finish in 1 s');
  expect(output).toMatch(/^\d+\n$/);
  await expect.poll(() => isRunning(Number(output)), { timeout: 10_000 }).toBe(false);
});
