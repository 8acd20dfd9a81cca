import { watch } from 'node:fs';
import { basename, dirname } from 'node:path';
import { hasCode } from './errors.ts';

/**
 * Calls `changed` when the path is written, made, removed or replaced, or a directory above it is;
 * for a directory, also when one of its entries is. After a call, the path must be watched anew.
 */
export function watchPath(path: string, signal: AbortSignal, changed: () => void): void {
  function watchOne(target: string, entry?: string): void {
    try {
      watch(target, { signal }, (_, name) => {
        if (entry === undefined || name === entry) changed();
      }).on('error', changed);
    } catch (error) {
      // What is missing shows in the directory above it, once it is there.
      if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES')) throw error;
    }
  }

  watchOne(path);
  for (let below = path; below !== dirname(below); below = dirname(below))
    watchOne(dirname(below), basename(below));
}
