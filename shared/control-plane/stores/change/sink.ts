import type { History, Write } from '../history.ts';

/** Makes a new store from another's history. */
export interface Sink {
  take(writes: Write[]): Promise<void>;
  /** Called when most of the history is in, before the clients wait. It may still refuse. */
  getReady?(): Promise<void>;
  /** Called when all of it is in. The new store then serves. */
  finish(history: Pick<History, 'compacted' | 'reached'>, signal: AbortSignal): Promise<void>;
  close?(): void;
}
