import { closeOf } from '../../../shared/system/close.ts';
import { becomes, sleep } from '../../../shared/system/time.ts';
import { type Call, finish } from './call.ts';

const longestHoldMs = 4000;
/** A client that is slow to send its body must not keep the caller waiting. */
const longestDrainMs = 1500;

/** Keeps writes from the replica's own server for a moment. etcd can lose a write while its leadership moves. */
export class WriteHold {
  readonly #holds = new Set<Promise<unknown>>();
  #inFlight = 0;

  get isOn(): boolean {
    return this.#holds.size > 0;
  }

  /** Resolves when the present holds have ended. */
  async ended(): Promise<void> {
    await Promise.all(this.#holds);
  }

  /** Counts a write as in flight until `work` settles. */
  track<T>(work: Promise<T>): Promise<T> {
    this.#inFlight++;
    return work.finally(() => this.#inFlight--);
  }

  /** Holds writes until the call closes. The answer begins when no write is in flight. */
  async serve(call: Call): Promise<void> {
    const closed = closeOf(call.out);
    const hold: Promise<unknown> = Promise.race([closed, sleep(longestHoldMs)]).then(() =>
      this.#holds.delete(hold),
    );
    this.#holds.add(hold);
    call.body?.resume();
    await becomes(() => this.#inFlight === 0, longestDrainMs);
    if (!call.isOver()) call.respond(200, { 'content-type': 'text/plain' });
    await hold;
    finish(call, longestHoldMs);
  }
}
