import { randomUUID } from 'node:crypto';
import { answerWaitMs } from '../contract/envelope.ts';

/**
 * Tells whether a message's caller still waits for it, wherever it has been held up: in the network, in NATS, or by a pause of
 * this process. A caller repeats an echo that it was given here, so it sent the message after that. No other host's clock is needed.
 */
export class Freshness {
  readonly #prefix = `${randomUUID()} `;

  newEcho(): string {
    return this.#prefix + performance.now();
  }

  isFresh(echo: string): boolean {
    const ageMs = performance.now() - Number(echo.slice(this.#prefix.length));
    return echo.startsWith(this.#prefix) && ageMs < answerWaitMs;
  }
}
