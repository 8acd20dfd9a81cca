import { userInfo } from 'node:os';
import { BatonError } from './errors.ts';

/** Whoever has asked for some long work. It can call the work off, and is told how the work goes. */
export interface Caller {
  signal: AbortSignal;
  onProgress: (line: string) => void;
}

export function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // In a container, a uid may have no account.
    return undefined;
  }
}

export const interruptions = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Aborts at Ctrl-C or SIGTERM. Later signals do nothing, so that a clean-up is not cut short. */
export function untilInterrupted(): AbortSignal {
  const interrupted = new AbortController();
  for (const name of interruptions)
    process.on(name, () => interrupted.abort(new BatonError('Cancelled', 'interrupted')));
  return interrupted.signal;
}
