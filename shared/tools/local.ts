import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../system/errors.ts';
import { programsIn, type Tool, type ToolName } from './catalog.ts';
import type { Watch } from './job.ts';
import { childrenOf, isProgram, pathDirs } from './paths.ts';
import { toolVersion } from './probe.ts';

async function toolsIn(
  name: ToolName,
  dirs: string[],
  origin: Tool['origin'],
  watch: Watch,
): Promise<Tool[]> {
  const tools: Tool[] = [];
  for (const dir of new Set(dirs)) {
    const programs = programsIn(name, dir);
    if (!Object.values(programs).every(isProgram)) continue;
    try {
      tools.push({ name, version: await toolVersion(name, dir, watch.signal), origin, programs });
    } catch (error) {
      watch.signal?.throwIfAborted();
      watch.onProgress?.(`passing over ${dir}: ${messageOf(error)}`);
    }
  }
  return tools;
}

/** The copies of a tool in one of the user's directories, and in its direct subdirectories. */
export function ownTools(name: ToolName, dir: string, watch: Watch): Promise<Tool[]> {
  if (!existsSync(dir)) watch.onProgress?.(`passing over ${dir} in BATON_TOOLS_PATH: it does not exist`);
  return toolsIn(name, [dir, ...childrenOf(dir)], 'own', watch);
}

/** Debian and Red Hat keep the server's programs off PATH, in a directory for each major. */
export function systemPostgres(watch: Watch): Promise<Tool[]> {
  const prefixes = [
    ...childrenOf('/usr/lib/postgresql'),
    ...childrenOf('/usr').filter((dir) => dir.startsWith('/usr/pgsql-')),
  ];
  const dirs = [...prefixes.map((prefix) => join(prefix, 'bin')), ...pathDirs(process.env)];
  return toolsIn('postgres', dirs, 'system', watch);
}
