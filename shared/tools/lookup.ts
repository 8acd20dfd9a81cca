import { compareVersions } from '../contract/version.ts';
import { cachedTools } from './cache.ts';
import { catalog, type Tool, type ToolName, toolNames } from './catalog.ts';
import { installTool } from './install.ts';
import type { Watch } from './job.ts';
import { ownTools, systemPostgres } from './local.ts';
import type { ToolSettings } from './settings.ts';
import { normalVersion, ranked } from './wanted.ts';

export interface Want {
  name: ToolName;
  version?: string;
  /** With no version asked, any copy at hand that passes this test will do. Otherwise the default is fetched. */
  accepts?: (version: string) => boolean;
}

/** The newest of `tools` that suits `want`. */
function best(tools: Tool[], { name, version, accepts }: Want, { onProgress }: Watch): Tool | undefined {
  const { oldest } = catalog[name];
  return ranked(tools, version).find((tool) => {
    if (version) return true;
    if (accepts) return accepts(tool.version);
    if (!oldest || compareVersions(tool.version, oldest) >= 0) return true;
    onProgress?.(
      `passing over your ${tool.version}: its makers no longer support a version before ${oldest}`,
    );
    return false;
  });
}

/** Finds a tool in the user's directories, the cache or (Postgres) the system, or else fetches it. */
export async function ensureTool(want: Want, settings: ToolSettings, options: Watch = {}): Promise<Tool> {
  const { name } = want;
  const { signal } = options;
  signal?.throwIfAborted();
  const asked = want.version === undefined ? undefined : normalVersion(name, want.version);
  const labelled = (version: string | undefined): Watch => ({
    signal,
    onProgress: (line: string): void =>
      options.onProgress?.(`${name}${version ? ` ${version}` : ''}: ${line}`),
  });
  const watch = labelled(asked);

  for (const dir of settings.ownDirs) {
    const own = best(await ownTools(name, dir, watch), { ...want, version: asked }, watch);
    if (own) return own;
  }
  const version = asked ?? catalog[name].defaultVersion;
  // With no version asked, the cache gives the default, and not whatever else was once installed.
  const inCache = cachedTools(name, settings.cacheDir);
  const cached =
    best(inCache, { ...want, version }, watch) ??
    (want.accepts && best(inCache, { ...want, version: asked }, watch));
  if (cached) return cached;
  if (name === 'postgres') {
    const [system] = ranked(await systemPostgres(watch), asked);
    if (system) return system;
  }
  return installTool(name, version, settings, labelled(version));
}

/** What the user's directories and the cache hold, by tool and in the order of lookup. */
export async function listTools(
  settings: ToolSettings,
  names: readonly ToolName[] = toolNames,
): Promise<Tool[]> {
  const tools: Tool[] = [];
  for (const name of names) {
    for (const dir of settings.ownDirs) tools.push(...ranked(await ownTools(name, dir, {})));
    tools.push(...ranked(cachedTools(name, settings.cacheDir)));
  }
  // A directory is met twice if both it and its parent are named.
  return [...new Map(tools.map((tool) => [Object.values(tool.programs)[0], tool])).values()];
}
