import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { BatonError, hasCode } from './errors.ts';

const heldByAnother = 75;

/**
 * Takes an exclusive lock on a file, and returns the function that releases it. Without `wait`,
 * it returns undefined if another has the lock.
 *
 * Node has no flock(2), so flock(1) locks a descriptor that it inherits. The lock belongs to the
 * open file: it stays after that command has exited, and the kernel drops it when we die.
 */
export async function acquireLock(
  path: string,
  options: { wait: boolean; signal?: AbortSignal },
): Promise<(() => void) | undefined> {
  const fd = openSync(path, 'a', 0o600);
  let held = false;
  try {
    const args = [...(options.wait ? [] : ['-n', '-E', String(heldByAnother)]), '3'];
    const child = spawn('flock', args, { stdio: ['ignore', 'ignore', 'ignore', fd], signal: options.signal });
    const [code] = await once(child, 'exit');
    if (code === heldByAnother) return undefined;
    if (code !== 0) throw new BatonError('Internal', `could not lock ${path}: flock exited with ${code}`);
    held = true;
    return () => closeSync(fd);
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    throw new BatonError('ProgramUnavailable', 'flock is not on PATH: install util-linux', { cause: error });
  } finally {
    if (!held) closeSync(fd);
  }
}
