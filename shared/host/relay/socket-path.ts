import { closeSync, openSync } from 'node:fs';
import { basename, dirname } from 'node:path';

/** A socket's path may have 107 bytes. A longer one is reached through its open directory. */
export async function withSocketPath<T>(path: string, use: (short: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) < 100) return use(path);
  const dir = openSync(dirname(path), 'r');
  try {
    return await use(`/proc/self/fd/${dir}/${basename(path)}`);
  } finally {
    closeSync(dir);
  }
}
