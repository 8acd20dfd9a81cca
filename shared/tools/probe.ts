import { basename, resolve } from 'node:path';
import { tryParseVersion, versionIn } from '../contract/version.ts';
import { BatonError, hasCode, messageOf } from '../system/errors.ts';
import { catalog, programsIn, type ToolName } from './catalog.ts';
import { lastLines, type Outcome, run } from './subprocess.ts';
import { unstamped } from './wanted.ts';

const timeoutMs = 20_000;

/** Postgres has two numbers, and a packager's own version may follow: `15.18 (Debian 15.18-0+deb12u1)`. */
function postgresVersionIn(output: string): string | undefined {
  const match = /\(PostgreSQL\) (\d+)(?:\.(\d+))?(?:\.(\d+))?((?:beta|rc)\d+|devel)?/.exec(output);
  if (!match) return undefined;
  const [, major, minor = '0', patch = '0', prerelease] = match;
  const tag = `v${major}.${minor}.${patch}${prerelease ? `-${prerelease}` : ''}`;
  return tryParseVersion(tag) && tag;
}

function versionSaid(output: string): string | undefined {
  if (/^\S+ version dev\b/m.test(output)) return unstamped;
  return postgresVersionIn(output) ?? versionIn(output);
}

async function ask(path: string, args: string[], signal: AbortSignal | undefined): Promise<Outcome> {
  // Variables such as KINE_* and ETCD_* are flags to these programs, and may hold secrets.
  const env = { PATH: process.env.PATH ?? '/usr/bin:/bin', LC_ALL: 'C' };
  try {
    return await run(path.includes('/') ? resolve(path) : path, args, {
      env,
      cwd: '/',
      timeoutMs,
      signal,
    });
  } catch (cause) {
    signal?.throwIfAborted();
    let why = messageOf(cause);
    if (hasCode(cause, 'ENOENT')) why = 'it, or the interpreter that it needs, does not exist';
    if (hasCode(cause, 'EACCES')) why = 'it is not a program that this user may run';
    throw new BatonError('ProgramUnavailable', `cannot run ${path}: ${why}`, { cause });
  }
}

/** What the program says for `--version`: a tag, or `dev` for a kine built without one. */
export async function programVersion(
  path: string,
  signal?: AbortSignal,
  args = [/^etcd(ctl|utl)$/.test(basename(path)) ? 'version' : '--version'],
): Promise<string> {
  const { output, problem } = await ask(path, args, signal);
  const version = problem ? undefined : versionSaid(output);
  if (version) return version;
  const words = lastLines(output, 4) || 'it printed nothing';
  throw new BatonError(
    'ProgramUnavailable',
    `${path} ${args.join(' ')} ${problem ?? 'gave no version'}: ${words}`,
  );
}

export function saysItsVersion(name: ToolName): boolean {
  const { programs, unversioned = [] } = catalog[name];
  return programs.length > unversioned.length;
}

/** The version on which a tool's programs in `dir` agree. */
export async function toolVersion(name: ToolName, dir: string, signal?: AbortSignal): Promise<string> {
  if (!saysItsVersion(name)) return unstamped;
  const programs = Object.entries(programsIn(name, dir)).filter(
    ([program]) => !catalog[name].unversioned?.includes(program),
  );
  const versions = await Promise.all(programs.map(([, path]) => programVersion(path, signal)));
  const [version, ...others] = new Set(versions);
  if (version && others.length === 0) return version;
  const each = programs.map(([program], index) => `${program} is ${versions[index]}`).join(', ');
  throw new BatonError('ProgramUnavailable', `the programs in ${dir} differ in version: ${each}`);
}
