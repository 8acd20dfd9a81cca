import { closeSync, openSync, rmSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { Layout } from '../layout.ts';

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

/** Beside its socket for copied connections, a terminator has one on which it takes the clients' own sockets. */
export const handoffSocket = (via: string): string => `${via}.handoff`;

/** Removes the sockets of a terminator that has ended. */
export function removeSockets(layout: Layout, pid: number): void {
  const traffic = layout.terminatorSocket(pid, 'traffic');
  for (const path of [traffic, handoffSocket(traffic), layout.terminatorSocket(pid, 'control')])
    rmSync(path, { force: true });
}
