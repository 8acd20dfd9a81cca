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

/** A Go from conda-forge, which leaves nothing behind. */
async function borrowGo(place: Workplace): Promise<Go> {
  const prefix = join(place.scratch, 'toolchain');
  await installConda(place, 'go-nocgo', prefix);
  return goAt(place, join(prefix, 'bin', 'go'), { ...scratchHome(place), GOROOT: undefined });
}

/** The user's Go comes first, since its caches make a second build quick. */
export function findGo(place: Workplace): Promise<Go> {
  const program = onPath('go', process.env);
  if (program) return goAt(place, program, hasWritableHome() ? {} : scratchHome(place));
  if (!findMicromamba(process.env)) throw new Error('neither go nor micromamba is on PATH');
  return borrowGo(place);
}

/** `go`, or a borrowed Go if `go` is too old for `MODULE@VERSION` and may not fetch a newer one by itself. */
export async function newEnoughFor(place: Workplace, go: Go, target: string): Promise<Go> {
  const needed = await go.run(['list', '-m', '-f', '{{.GoVersion}}', target]);
  // GOTOOLCHAIN is empty before Go 1.21, which cannot switch.
  const [own = '', switching = ''] = (await go.run(['env', 'GOVERSION', 'GOTOOLCHAIN'])).split('\n');
  const isOlder = own.localeCompare(`go${needed}`, 'en', { numeric: true }) < 0;
  if (!isOlder || !['', 'local'].includes(switching)) return go;
  if (findMicromamba(process.env) && onPath('go', process.env)) return borrowGo(place);
  throw new Error(`it needs Go ${needed}, but ${own} is installed`);
}

async function goAt(place: Workplace, program: string, own: NodeJS.ProcessEnv): Promise<Go> {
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

export async function moduleVersions(go: Go, module: string): Promise<string[]> {
  return (await go.run(['list', '-mod=mod', '-m', '-versions', module])).split(/\s+/).slice(1);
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
  if (await go.run(['list', '-mod=mod', '-m', `${module}@${version}`]).catch(() => undefined))
    return undefined;
  const known = await moduleVersions(go, module).catch((): string[] => []);
  return known.length > 0 && !known.includes(version) ? known : undefined;
}
