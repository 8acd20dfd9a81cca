import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { connect } from 'node:net';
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

/** Resolves when the process behind a socket hangs up, as it does when it dies, or at the bound. */
export async function hangsUp(socketPath: string, boundMs: number): Promise<void> {
  await withSocketPath(socketPath, (path) => {
    const socket = connect({ path, timeout: boundMs }).unref();
    return once(socket.once('timeout', () => socket.destroy()).resume(), 'close');
  }).catch(() => {});
}
