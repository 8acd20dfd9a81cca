import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { BatonError } from '../system/errors.ts';
import type { Source } from './catalog.ts';
import { findMicromamba } from './paths.ts';

export interface ToolSettings {
  cacheDir: string;
  source: Source;
  /** A base URL that stands in for the makers' hosts. It may hold credentials: never print it. */
  mirror?: string;
  ownDirs: string[];
}

function defaultCacheDir(env: NodeJS.ProcessEnv): string {
  // Not root's home: Postgres runs as another user, who cannot enter it.
  if (process.geteuid?.() === 0) return '/var/cache/baton';
  if (env.XDG_CACHE_HOME && isAbsolute(env.XDG_CACHE_HOME)) return join(env.XDG_CACHE_HOME, 'baton');
  try {
    return join(env.HOME || homedir(), '.cache', 'baton');
  } catch (cause) {
    throw new BatonError('BadConfig', 'this user has no home directory: set BATON_CACHE_DIR', { cause });
  }
}

function parseMirror(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol) || /[?#]/.test(url.href)) {
    // The value is left out, as credentials cannot be cut from a URL that does not parse.
    throw new BatonError(
      'BadConfig',
      'BATON_TOOLS_MIRROR must be an http:// or https:// URL with no query or fragment',
    );
  }
  return url.href.replace(/\/+$/, '');
}

function parseSource(text: string): Source {
  if (text === 'releases' || text === 'packages') return text;
  throw new BatonError('BadConfig', `BATON_TOOLS_SOURCE must be "releases" or "packages", got "${text}"`);
}

/** An empty variable counts as unset. */
export function toolSettings(env: NodeJS.ProcessEnv = process.env): ToolSettings {
  const mirror = env.BATON_TOOLS_MIRROR ? parseMirror(env.BATON_TOOLS_MIRROR) : undefined;
  const usualSource = !mirror && findMicromamba(env) ? 'packages' : 'releases';
  return {
    cacheDir: resolve(env.BATON_CACHE_DIR || defaultCacheDir(env)),
    source: parseSource(env.BATON_TOOLS_SOURCE || usualSource),
    ...(mirror && { mirror }),
    ownDirs: (env.BATON_TOOLS_PATH ?? '')
      .split(delimiter)
      .filter(Boolean)
      .map((dir) => resolve(dir)),
  };
}
