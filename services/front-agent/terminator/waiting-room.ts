import { sleep } from '../../../shared/system/time.ts';
import type { Call } from './call.ts';
import { headerOf } from './headers.ts';
import { bodyWindowBytes, type Limits } from './limits.ts';
import type { Router } from './router.ts';

const lookMs = 50;
/** About what a call's own objects take. */
const callBytes = 16 * 1024;

/** The most memory that a waiting call can take. Its body is not read, so flow control stops that at one window. */
function costOf(call: Call): number {
  const body = call.body
    ? Math.min(Number(headerOf(call, 'content-length')) || bodyWindowBytes, bodyWindowBytes)
    : 0;
  return call.headers.reduce((sum, text) => sum + text.length, callBytes + call.url.length + body);
}

/** Holds requests while no server answers, and lets them go on, in order, when one has started. */
export class WaitingRoom {
  readonly #router: Router;
  readonly #limits: Limits;
  readonly #waiting = new Set<(started: boolean) => void>();
  readonly #bytes = { known: 0, anonymous: 0 };
  #isLooking = false;
  #isOutage = false;

  constructor(router: Router, limits: Limits) {
    this.#router = router;
    this.#limits = limits;
  }

  /** Whether the last look found no server, so that a new request need not try one. */
  get isOutage(): boolean {
    return this.#isOutage;
  }

  /** Clients that have shown no credentials have a share of their own, so they cannot take the room of others. */
  async hold(call: Call, who: 'known' | 'anonymous', boundMs: number): Promise<'started' | 'late' | 'full'> {
    const cost = costOf(call);
    if (this.#bytes[who] + cost > this.#limits.heldBytes[who]) return 'full';
    this.#bytes[who] += cost;
    return new Promise((resolve) => {
      const leave = (started = false): void => {
        clearTimeout(timer);
        call.out.off('close', giveUp);
        this.#waiting.delete(leave);
        this.#bytes[who] -= cost;
        resolve(started ? 'started' : 'late');
      };
      const giveUp = (): void => leave();
      const timer = setTimeout(giveUp, boundMs);
      call.out.once('close', giveUp);
      this.#waiting.add(leave);
      if (!this.#isLooking) void this.#look();
    });
  }

  async #look(): Promise<void> {
    this.#isLooking = true;
    while (this.#waiting.size > 0) {
      this.#isOutage = !(await this.#router.hasServer());
      if (!this.#isOutage) for (const leave of [...this.#waiting]) leave(true);
      await sleep(lookMs);
    }
    [this.#isLooking, this.#isOutage] = [false, false];
  }
}
