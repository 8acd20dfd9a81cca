import { basename, join } from 'node:path';
import { BatonError, hasCode, messageOf } from '../system/errors.ts';
import { fillEntry, type Manifest } from './cache.ts';
import { catalog, programsIn, type Source, type Tool, type ToolName } from './catalog.ts';
import { NotFound } from './download.ts';
import type { Job, Watch } from './job.ts';
import { NoSuchVersion } from './missing.ts';
import { installPackaged } from './packages.ts';
import { findMicromamba, isProgram } from './paths.ts';
import { saysItsVersion, toolVersion } from './probe.ts';
import { installRelease } from './releases.ts';
import type { ToolSettings } from './settings.ts';
import { satisfies, unstamped } from './wanted.ts';

async function checkedVersion({ name, version, prefix, signal }: Job): Promise<string> {
  const bin = join(prefix, 'bin');
  const missing = Object.values(programsIn(name, bin)).find((path) => !isProgram(path));
  if (missing) throw new Error(`what was fetched has no program ${basename(missing)}`);
  if (version && !saysItsVersion(name)) return version;
  const found = await toolVersion(name, bin, signal);
  if (!satisfies(found, version)) throw new Error(`what was fetched says that it is ${found}`);
  return found;
}

function advice(error: unknown, name: ToolName, source: Source, cacheDir: string): string {
  if (hasCode(error, 'EACCES', 'EPERM', 'EROFS', 'ENOSPC', 'EDQUOT', 'ENOTDIR', 'EEXIST', 'ENOENT')) {
    return `Set BATON_CACHE_DIR to a directory with room that this user can write to; it is now ${cacheDir}`;
  }
  const own = 'name a directory that holds your own copy in BATON_TOOLS_PATH';
  if (name === 'postgres') {
    return `Install the system's (apt install postgresql, or dnf install postgresql-server), or ${own}`;
  }
  const { assets, packaged } = catalog[name];
  const retry = error instanceof NotFound ? 'Check the version' : 'Try again';
  if (!assets || !packaged) return `${retry}, or ${own}`;
  const other = source === 'releases' ? 'packages' : 'releases';
  return `${retry}, set BATON_TOOLS_SOURCE=${other}, or ${own}`;
}

/** Fetches a tool into the cache. */
export async function installTool(
  name: ToolName,
  version: string | undefined,
  settings: ToolSettings,
  watch: Watch,
): Promise<Tool> {
  const { assets, packaged } = catalog[name];
  const source = assets && packaged ? settings.source : assets ? 'releases' : 'packages';
  // An entry is named for the version that was asked for, such as Postgres `15`. Its manifest has the exact version.
  const prefix = join(settings.cacheDir, name, version ?? 'any');
  const fill = async (scratch: string): Promise<Manifest> => {
    const job = { ...watch, name, version, prefix, scratch };
    await (source === 'packages' && packaged
      ? installPackaged(job, packaged)
      : installRelease(job, settings.mirror));
    return { version: await checkedVersion(job), origin: source };
  };
  try {
    if (version === unstamped) throw new Error('only a build of your own has that version');
    if (!version && !packaged) throw new Error(`it has no default version, so name one, as ${name}@VERSION`);
    if (name === 'postgres' && !findMicromamba(process.env)) {
      throw new Error('this host has none, its makers publish no binaries, and micromamba is not on PATH');
    }
    const tool = await fillEntry(name, prefix, watch, fill);
    watch.onProgress?.(`installed in ${prefix}`);
    return tool;
  } catch (cause) {
    watch.signal?.throwIfAborted();
    if (cause instanceof NoSuchVersion) throw new BatonError('ProgramUnavailable', cause.message);
    const what = `cannot get ${version ? `${name} ${version}` : name} from ${source}`;
    const why = messageOf(cause).replace(/\.$/, '');
    const next = advice(cause, name, source, settings.cacheDir);
    throw new BatonError('ProgramUnavailable', `${what}: ${why}. ${next}`, { cause });
  }
}
