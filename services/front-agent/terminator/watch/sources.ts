import type { Backend } from '../backend.ts';
import type { Exchange } from '../wire/exchange.ts';
import type { Feed } from './feed.ts';

/** A question to a server, and the events of its answer once they are being read. */
export interface Source {
  exchange: Exchange;
  backend: Backend;
  feed?: Feed;
}

/**
 * Where a watch gets its events. Even the old server may no longer know the version of a quiet watch, so the source
 * that the watch leaves is kept open until another one has accepted the watch.
 */
export class Sources {
  present: Source | undefined;
  #kept: Source | undefined;

  /** Keeps the present source, unless an earlier one is kept. */
  keep(): void {
    if (!this.#kept) [this.#kept, this.present] = [this.present, undefined];
  }

  /** Makes the kept source the present one again, if there is one. */
  goBack(): Source | undefined {
    [this.present, this.#kept] = [this.#kept, undefined];
    return this.present;
  }

  hangUp(): void {
    this.present?.exchange.hangUp();
    this.present = undefined;
  }

  dropKept(): void {
    this.#kept?.exchange.hangUp();
    this.#kept = undefined;
  }

  close(): void {
    this.hangUp();
    this.dropKept();
  }
}
