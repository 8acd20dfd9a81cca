import type { Bus } from './connection.ts';

/** A caller waits about this long for each answer, so an older message may be of a call that has ended. */
const oldestMs = 2500;

/**
 * Tells whether a message that arrives now can have waited long, as it does for a process that was paused. It needs no
 * other host's clock: the server answers a ping only after all that it had sent before.
 */
export class Freshness {
  readonly #bus: Bus;
  /** When the last ping that has been answered was sent. */
  #pingedAt = Number.NEGATIVE_INFINITY;
  #ping: Promise<void> | undefined;

  constructor(bus: Bus) {
    this.#bus = bus;
  }

  /** Call it as the message arrives. It pings early enough for a steady flow of messages to stay fresh. */
  isFresh(): boolean {
    const ageMs = performance.now() - this.#pingedAt;
    if (ageMs > oldestMs / 2) void this.renew();
    return ageMs < oldestMs;
  }

  /** Never rejects. */
  renew(): Promise<void> {
    const sentAt = performance.now();
    this.#ping ??= this.#bus.nats
      .flush()
      .then(
        () => {
          this.#pingedAt = sentAt;
        },
        () => {},
      )
      .finally(() => {
        this.#ping = undefined;
      });
    return this.#ping;
  }
}
