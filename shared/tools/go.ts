import { accessSync, constants } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { installConda, scratchHome } from './conda.ts';
import { type InstallerOptions, runInstaller } from './installer.ts';
import type { Workplace } from './job.ts';
import { findMicromamba, onPath } from './paths.ts';

/** A Go toolchain, and an empty directory for a module. */
export interface Go {
  dir: string;
  /** Runs `go` in `dir`, and returns its stdout. */
  run(args: string[], options?: InstallerOptions & { env?: NodeJS.ProcessEnv }): Promise<string>;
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
async function toolchain(place: Workplace): Promise<{ program: string; env: NodeJS.ProcessEnv }> {
  const program = onPath('go', process.env);
  if (program) return { program, env: hasWritableHome() ? {} : scratchHome(place) };
  if (!findMicromamba(process.env)) throw new Error('neither go nor micromamba is on PATH');
  const prefix = join(place.scratch, 'toolchain');
  await installConda(place, 'go-nocgo', prefix);
  return { program: join(prefix, 'bin', 'go'), env: { ...scratchHome(place), GOROOT: undefined } };
}

export async function findGo(place: Workplace): Promise<Go> {
  const { program, env: own } = await toolchain(place);
  // The module is not at the top of the scratch directory: that can be TMPDIR, where Go ignores a go.mod.
  const [dir, tmp] = [join(place.scratch, 'module'), join(place.scratch, 'tmp')];
  for (const each of [dir, tmp]) await mkdir(each, { recursive: true });
  const env = {
    ...process.env,
    ...own,
    CGO_ENABLED: '0',
    GOTMPDIR: tmp,
    GOWORK: 'off',
    // The program is for this host, whatever the user's shell builds for.
    GOOS: undefined,
    GOARCH: undefined,
  };
  return {
    dir,
    run: (args, options) =>
      runInstaller(place, program, args, { ...env, ...options?.env }, { cwd: dir, ...options }),
  };
}

/**
 * The versions of a module, if it surely lacks `version`. A proxy's list can be incomplete, so the
 * version itself must be refused too. Undefined if the version exists, or if no list can be had.
 */
export async function versionsWithout(
  go: Go,
  module: string,
  version: string,
): Promise<string[] | undefined> {
  const ask = (...args: string[]): Promise<string | undefined> =>
    go.run(['list', '-mod=mod', '-m', ...args]).catch(() => undefined);
  if (await ask(`${module}@${version}`)) return undefined;
  const known = (await ask('-versions', module))?.split(/\s+/).slice(1) ?? [];
  return known.length > 0 && !known.includes(version) ? known : undefined;
}
