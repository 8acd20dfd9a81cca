import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { runInstaller } from './installer.ts';
import type { Job } from './job.ts';
import { findMicromamba } from './paths.ts';

/** A home in the scratch directory, for a program that would otherwise leave files in the user's. */
export function scratchHome(job: Job): NodeJS.ProcessEnv {
  return {
    HOME: job.scratch,
    TMPDIR: job.scratch,
    XDG_CACHE_HOME: join(job.scratch, 'cache'),
    XDG_CONFIG_HOME: join(job.scratch, 'config'),
    XDG_DATA_HOME: join(job.scratch, 'data'),
  };
}

/** The user's proxy, certificates and channel mirror should apply, though the home has moved. */
function userConfig(fileName: string): string | undefined {
  const path = process.env.HOME && join(process.env.HOME, fileName);
  return path && existsSync(path) ? path : undefined;
}

export function condaSpec(packageName: string, { name, version }: Job): string {
  if (version === undefined) return packageName;
  if (!version.startsWith('v')) return `${packageName}=${version}`;
  // Since 10, Postgres has only two numbers.
  const exact = name === 'postgres' ? version.replace(/^(v\d{2,}\.\d+)\.0$/, '$1') : version;
  return `${packageName}==${exact.slice(1)}`;
}

export async function installConda(job: Job, spec: string, prefix: string): Promise<void> {
  const micromamba = findMicromamba(process.env);
  if (!micromamba) throw new Error('micromamba is not on PATH');
  const root = join(job.scratch, 'mamba');
  const env = {
    CONDARC: userConfig('.condarc'),
    MAMBARC: userConfig('.mambarc'),
    ...process.env,
    ...scratchHome(job),
    MAMBA_ROOT_PREFIX: root,
    CONDA_PKGS_DIRS: join(root, 'pkgs'),
  };
  // A soft link would point into the package cache, which goes with the scratch directory.
  const links = ['--no-always-softlink', '--no-allow-softlinks'];
  const channels = ['--override-channels', '-c', 'conda-forge'];
  job.onProgress?.(`installing ${spec} from conda-forge`);
  await runInstaller(
    job,
    micromamba,
    ['create', '--yes', '--prefix', prefix, ...links, ...channels, spec],
    env,
  );
}
