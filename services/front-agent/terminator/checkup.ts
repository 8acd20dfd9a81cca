import { hasCode } from '../../../shared/system/errors.ts';

export const roundMs = 500;
/** A backend that misses this many rounds in a row has failed. */
const patience = 3;

/**
 * Asks a backend the same question again and again. Silence is counted in rounds and not by the clock, so a front
 * that has stood still itself does not blame the backend.
 */
export class Checkup {
  /** How many rounds in a row have ended without a good answer, and when the first of them began. */
  misses = 0;
  missingSince = 0;
  /** How many good answers have come in a row, and when the last was asked for. */
  passes = 0;
  passedAt = Number.NEGATIVE_INFINITY;
  /** Whether a connection to it has failed since its last good answer. */
  isDown = false;
  readonly #ask: () => Promise<boolean>;
  #asking: Promise<boolean> | undefined;

  /** `ask` gives whether the answer is good. It throws `Timeout` if none comes. */
  constructor(ask: () => Promise<boolean>) {
    this.#ask = ask;
  }

  get hasFailed(): boolean {
    return this.isDown || this.misses >= patience;
  }

  /** Ends one round, and begins the next. */
  round(): Promise<boolean> {
    if ((this.#asking || this.passes === 0) && this.misses++ === 0)
      this.missingSince = performance.now() - roundMs;
    if (this.hasFailed) this.passes = 0;
    return this.look();
  }

  /** Asks now, unless a question is open already. */
  look(): Promise<boolean> {
    this.#asking ??= this.#look().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  /** Forgets what was found before the rounds began. */
  begin(isDown: boolean): void {
    [this.isDown, this.misses, this.passes] = [isDown, 0, 0];
  }

  noteDown(): void {
    [this.isDown, this.passes] = [true, 0];
  }

  async #look(): Promise<boolean> {
    const askedAt = performance.now();
    try {
      const isGood = await this.#ask();
      if (isGood) [this.isDown, this.misses, this.passedAt] = [false, 0, askedAt];
      this.passes = isGood ? this.passes + 1 : 0;
    } catch (error) {
      this.passes = 0;
      this.isDown ||= !hasCode(error, 'Timeout');
    }
    return this.passes > 0;
  }
}
