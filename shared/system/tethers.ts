// Node has no event for the exit of a process that is not its child. But the kernel closes a dead process's connections,
// so a process to which we hold one need not be polled. Such a connection is a tether.

import type { Socket } from 'node:net';
import { closeOf } from './close.ts';
import type { ProcessId } from './procfs.ts';
import { within } from './time.ts';

const held = new Map<number, Promise<unknown>>();
const listeners = new Set<() => void>();

export const isTethered = ({ pid }: ProcessId): boolean => held.has(pid);

/** Counts the process as tethered until `closed` resolves. The process must have answered on that connection. */
export function tether({ pid }: ProcessId, closed: Promise<unknown>): void {
  held.set(pid, closed);
  void closed.then(() => {
    if (held.get(pid) === closed) held.delete(pid);
    for (const listener of [...listeners]) listener();
  });
}

/** Calls the listener whenever a tether is cut, until the returned function is called. The process may still live. */
export function onCut(listener: () => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Resolves when any tether is cut, or at the bound. */
export async function untilCut(boundMs: number): Promise<void> {
  let stop = (): void => {};
  await within(
    new Promise<void>((resolve) => {
      stop = onCut(resolve);
    }),
    boundMs,
  );
  stop();
}

/**
 * Asks by writing `question` on a connection that is kept until `ended` aborts. Any bytes are an answer, and so is the
 * connection's end. The connection is the tether of `id`, if that is given.
 */
export function askOver(
  open: () => Socket,
  question: string,
  ended: AbortSignal,
  id?: ProcessId,
): () => Promise<void> {
  let socket: Socket | undefined;
  let waiting: { resolve(): void; reject(error: Error): void } | undefined;
  ended.addEventListener('abort', () => socket?.destroy());

  function connect(): Socket {
    const opened = open();
    if (id) opened.once('data', () => tether(id, closeOf(opened)));
    return opened
      .on('data', () => waiting?.resolve())
      .on('error', (error) => waiting?.reject(error))
      .on('close', () => waiting?.resolve());
  }

  return () =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      if (!socket?.writable) socket = connect();
      socket.write(question);
    });
}
