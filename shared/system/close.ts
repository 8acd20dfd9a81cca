import type { EventEmitter } from 'node:events';

/** Resolves when a connection, a stream or a child process closes. Unlike `events.once`, it never rejects. */
export const closeOf = (emitter: EventEmitter): Promise<unknown> =>
  new Promise((resolve) => emitter.once('close', resolve));
