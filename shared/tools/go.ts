import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import type { GoPackage } from './catalog.ts';
import { installConda, scratchHome } from './conda.ts';
import { runInstaller } from './installer.ts';
import type { Job } from './job.ts';
import { findMicromamba, onPath } from './paths.ts';
import { makePublicDir } from './tree.ts';

interface Toolchain {
  go: string;
  env: NodeJS.ProcessEnv;
}

function hasWritableHome(): boolean {
  try {
    accessSync(process.env.HOME ?? '', constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** The user's Go keeps its own caches, which make a second build quick. A borrowed one leaves nothing. */
async function toolchain(job: Job): Promise<Toolchain> {
  const go = onPath('go', process.env);
  if (go) return { go, env: hasWritableHome() ? {} : scratchHome(job) };
  if (!findMicromamba(process.env)) throw new Error('neither go nor micromamba is on PATH');
  const prefix = join(job.scratch, 'toolchain');
  await installConda(job, 'go-nocgo', prefix);
  return { go: join(prefix, 'bin', 'go'), env: { ...scratchHome(job), GOROOT: undefined } };
}

export async function installGo(job: Job, { module, versionVariable }: GoPackage): Promise<void> {
  const { go, env } = await toolchain(job);
  const bin = join(job.prefix, 'bin');
  await makePublicDir(bin);
  const target = `${module}@${job.version}`;
  const stamp = versionVariable ? ['-ldflags', `-X ${versionVariable}=${job.version}`] : [];
  job.onProgress?.(`building ${target} with Go; a first build takes minutes`);
  await runInstaller(job, go, ['install', '-v', ...stamp, target], {
    ...process.env,
    ...env,
    CGO_ENABLED: '0',
    GOBIN: bin,
    GOTMPDIR: job.scratch,
    // The program is for this host, whatever the user's shell builds for.
    GOOS: undefined,
    GOARCH: undefined,
  });
}
