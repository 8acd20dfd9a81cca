import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join, normalize } from 'node:path';
import { BatonError } from '../system/errors.ts';
import type { Host } from './host.ts';

const longestPath = 4095;

/** Where a path really leads, links and `..` resolved. Its last parts need not exist yet. */
export function resolvePath(path: string): string {
  if (path.length > longestPath)
    throw new BatonError('NotAllowed', `a path may have ${longestPath} characters`);
  try {
    return realpathSync.native(path);
  } catch (error) {
    let present = true;
    try {
      // With a last slash, even this would follow a link.
      lstatSync(path.replace(/\/+$/, ''));
    } catch {
      present = false;
    }
    // A link that leads nowhere today could be made to create a file anywhere.
    if (present || basename(path) === '..')
      throw new BatonError('NotAllowed', `${path} cannot be resolved`, { cause: error });
    return join(resolvePath(dirname(path)), basename(path));
  }
}

export function isInside(path: string, dir: string): boolean {
  return join(resolvePath(path), '/').startsWith(join(resolvePath(dir), '/'));
}

function requireInside(what: string, path: string, dirs: string[], setting: string): string {
  if (path.startsWith('/') && dirs.some((dir) => isInside(path, dir))) return resolvePath(path);
  throw new BatonError(
    'NotAllowed',
    `${what} ${path} is outside the directories that this host allows (${dirs.join(', ')}): move it, or add its directory to ${setting} in the host's config.yaml`,
  );
}

/** A message may choose among the host's programs, and can name no other. */
export function allowedProgram({ tools }: Host, path: string): string {
  return requireInside('the program', path, [tools.cacheDir, ...tools.ownDirs], 'programDirs');
}

export function allowedFile({ layout, config }: Host, flag: string, path: string): string {
  const allowed = (spelling: string): string =>
    requireInside(`${flag}: the file`, spelling, [layout.path('files'), ...config.fileDirs], 'fileDirs');
  const real = allowed(path);
  // The path is passed on as given, and its user may take `link/..` out before the kernel sees it.
  allowed(normalize(path));
  return real;
}
