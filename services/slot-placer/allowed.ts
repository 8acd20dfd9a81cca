import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { BatonError } from '../../shared/errors.ts';
import type { Host } from './host.ts';

/** Where a path really leads, links and `..` resolved. Its last parts need not exist yet. */
export function resolvePath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    let present = true;
    try {
      lstatSync(path);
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
  return requireInside(`${flag}: the file`, path, [layout.path('files'), ...config.fileDirs], 'fileDirs');
}
