import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { InstallerFailed, runInstaller } from './installer.ts';
import type { Job, Workplace } from './job.ts';
import { findMicromamba } from './paths.ts';
import { lastLines } from './subprocess.ts';

/** A home in the scratch directory, for a program that would otherwise leave files in the user's. */
export function scratchHome(job: Workplace): NodeJS.ProcessEnv {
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

function micromamba(place: Workplace, args: string[]): Promise<string> {
  const program = findMicromamba(process.env);
  if (!program) throw new Error('micromamba is not on PATH');
  const root = join(place.scratch, 'mamba');
  return runInstaller(place, program, [...args, '--override-channels', '-c', 'conda-forge'], {
    CONDARC: userConfig('.condarc'),
    MAMBARC: userConfig('.mambarc'),
    ...process.env,
    ...scratchHome(place),
    MAMBA_ROOT_PREFIX: root,
    CONDA_PKGS_DIRS: join(root, 'pkgs'),
  });
}

export async function installConda(place: Workplace, spec: string, prefix: string): Promise<void> {
  // A soft link would point into the package cache, which goes with the scratch directory.
  const links = ['--no-always-softlink', '--no-allow-softlinks'];
  place.onProgress?.(`installing ${spec} from conda-forge`);
  await micromamba(place, ['create', '--yes', '--prefix', prefix, spec, ...links]);
}

const searchResult = z.object({ result: z.object({ pkgs: z.array(z.object({ version: z.string() })) }) });

/** With --json, micromamba puts its complaint into the last entry of a log on stdout. */
function explainSearch(error: unknown): never {
  const logged =
    error instanceof InstallerFailed && [...error.stdout.matchAll(/"message": (".*")/g)].at(-1)?.[1];
  if (!logged) throw error;
  const complaint = String(JSON.parse(logged)).split('\n').slice(0, 2).join(' ');
  throw new Error(`conda-forge cannot be searched: ${lastLines(complaint, 1)}`, { cause: error });
}

/** The versions of a package that conda-forge has for this host, as tags. */
export async function condaVersions(place: Workplace, packageName: string): Promise<string[]> {
  const found = await micromamba(place, ['search', '--json', packageName]).catch(explainSearch);
  const versions = searchResult.parse(JSON.parse(found)).result.pkgs.map(({ version }) => version);
  // Since 10, Postgres has only two numbers.
  return [...new Set(versions)].map((version) => `v${version}${/^\d+\.\d+$/.test(version) ? '.0' : ''}`);
}
