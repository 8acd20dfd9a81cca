import { cachedTools } from './cache.ts';
import { catalog, type Tool, type ToolName, toolNames } from './catalog.ts';
import { installTool } from './install.ts';
import type { Watch } from './job.ts';
import { ownTools, systemPostgres } from './local.ts';
import type { ToolSettings } from './settings.ts';
import { normalVersion, ranked } from './wanted.ts';

/** With no version asked, either source's default will do, but not whatever else was once installed. */
function fromCache(name: ToolName, asked: string | undefined, settings: ToolSettings): Tool | undefined {
  const { defaults } = catalog[name];
  const acceptable = asked || !defaults ? [asked] : [defaults[settings.source], ...Object.values(defaults)];
  const cached = cachedTools(name, settings.cacheDir);
  return acceptable.flatMap((version) => ranked(cached, version))[0];
}

/** Finds a tool in the user's directories, the cache or (Postgres) the system, or else fetches it. */
export async function ensureTool(
  want: { name: ToolName; version?: string },
  settings: ToolSettings,
  options: Watch = {},
): Promise<Tool> {
  const { name } = want;
  const { signal } = options;
  signal?.throwIfAborted();
  const asked = want.version === undefined ? undefined : normalVersion(name, want.version);
  const labelled = (version: string | undefined): Watch => ({
    signal,
    onProgress: (line: string): void =>
      options.onProgress?.(`${name}${version ? ` ${version}` : ''}: ${line}`),
  });

  for (const dir of settings.ownDirs) {
    const [own] = ranked(await ownTools(name, dir, labelled(asked)), asked);
    if (own) return own;
  }
  const cached = fromCache(name, asked, settings);
  if (cached) return cached;
  if (name === 'postgres') {
    const [system] = ranked(await systemPostgres(labelled(asked)), asked);
    if (system) return system;
  }
  const version = asked ?? catalog[name].defaults?.[settings.source];
  return installTool(name, version, settings, labelled(version));
}

/** What the user's directories and the cache hold, by tool and in the order of lookup. */
export async function listTools(settings: ToolSettings): Promise<Tool[]> {
  const tools: Tool[] = [];
  for (const name of toolNames) {
    for (const dir of settings.ownDirs) tools.push(...ranked(await ownTools(name, dir, {})));
    tools.push(...ranked(cachedTools(name, settings.cacheDir)));
  }
  // A directory is met twice if both it and its parent are named.
  return [...new Map(tools.map((tool) => [Object.values(tool.programs)[0], tool])).values()];
}
