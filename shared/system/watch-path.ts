import { setMaxListeners } from 'node:events';
import { watch } from 'node:fs';
import { basename, dirname } from 'node:path';
import { hasCode } from './errors.ts';

/**
 * Calls `changed` when the path is written, made, removed or replaced, or a directory above it is;
 * for a directory, also when one of its entries is. After a call, the path must be watched anew. `levels` limits the
 * directories above it.
 */
export function watchPath(
  path: string,
  signal: AbortSignal,
  changed: () => void,
  levels = Number.POSITIVE_INFINITY,
): void {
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
  for (
    let [below, level] = [path, 0];
    below !== dirname(below) && level < levels;
    below = dirname(below), level++
  )
    watchOne(dirname(below), basename(below));
}

/**
 * Returns a controller that aborts at the next change of one of the paths. To abort it ends the watching. If the kernel
 * has no more watches to give, it is aborted from the start, so that its caller polls.
 */
export function nextChange(paths: string[]): AbortController {
  const change = new AbortController();
  setMaxListeners(0, change.signal);
  try {
    // A directory further up may be a busy one, such as /tmp, and each of its changes would wake us.
    for (const path of paths) watchPath(path, change.signal, () => change.abort(), 1);
  } catch {
    change.abort();
  }
  return change;
}
