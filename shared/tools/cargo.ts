import { join } from 'node:path';
import { messageOf } from '../system/errors.ts';
import { installConda, scratchHome } from './conda.ts';
import { runInstaller } from './installer.ts';
import type { Job } from './job.ts';
import { NoSuchVersion } from './missing.ts';
import { findMicromamba, onPath } from './paths.ts';

/** The user's cargo, or one that is borrowed for this build and leaves nothing. */
async function toolchain(job: Job): Promise<{ cargo: string; env: NodeJS.ProcessEnv }> {
  const cargo = onPath('cargo', process.env);
  if (cargo) return { cargo, env: {} };
  if (!findMicromamba(process.env)) throw new Error('neither cargo nor micromamba is on PATH');
  const bin = join(job.scratch, 'toolchain', 'bin');
  await installConda(job, 'rust', join(bin, '..'));
  return { cargo: join(bin, 'cargo'), env: { ...scratchHome(job), PATH: `${bin}:${process.env.PATH}` } };
}

export async function installCrate(job: Job, crate: string): Promise<void> {
  const { cargo, env } = await toolchain(job);
  const target = `${crate}@${job.version?.slice(1)}`;
  job.onProgress?.(`building ${target} with cargo, which takes minutes`);
  const run = (args: string[]): Promise<string> =>
    runInstaller(job, cargo, args, {
      ...process.env,
      ...env,
      CARGO_TARGET_DIR: join(job.scratch, 'target'),
      // The program is for this host, whatever the user's shell builds for.
      CARGO_BUILD_TARGET: undefined,
    });
  try {
    await run(['install', '--locked', '--no-track', '--root', job.prefix, target]);
  } catch (error) {
    if (!messageOf(error).includes(`could not find \`${crate}\` in registry`)) throw error;
    // cargo has no command that lists versions, but it names the newest.
    const newest = /^version: (\S+)/m.exec(await run(['info', '--color=never', crate]).catch(() => ''))?.[1];
    throw new NoSuchVersion(job, 'as a crate', newest ? [`v${newest}`] : []);
  }
}
