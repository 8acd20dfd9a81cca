import type { WriteStream } from 'node:tty';
import { formatDuration } from '../../shared/contract/duration.ts';
import { printable } from './output.ts';

const redrawMs = 100;
const eraseLine = '\r\x1b[K';
const styles = { past: '\x1b[2m', present: '\x1b[36m', none: '\x1b[0m' };

export function isLive(stream: WriteStream): boolean {
  return Boolean(stream.isTTY) && process.env.TERM !== 'dumb';
}

function elapsed(ms: number): string {
  const shown =
    ms < 60_000 ? `${(Math.max(0, ms) / 1000).toFixed(1)}s` : formatDuration(Math.round(ms / 1000) * 1000);
  return shown.padStart(7);
}

/** A line for each step, with how long it took. The present step's time counts up. */
export class LiveSteps {
  readonly #stream: WriteStream;
  readonly #timer = setInterval(() => this.#draw(), redrawMs).unref();
  #step: { text: string; at: number } | undefined;
  #ended = false;

  constructor(stream: WriteStream) {
    this.#stream = stream;
  }

  /** `at` is in epoch milliseconds, and may be long past. */
  begin(text: string, at: number): void {
    if (this.#ended) return;
    this.#keep(at);
    this.#step = { text: printable(text).replace(/\s+/g, ' '), at };
    this.#draw();
  }

  end(at = Date.now()): void {
    clearInterval(this.#timer);
    this.#keep(at);
    this.#step = undefined;
    this.#ended = true;
  }

  #paint(style: 'past' | 'present', text: string): string {
    return process.env.NO_COLOR ? text : styles[style] + text + styles.none;
  }

  #keep(until: number): void {
    if (this.#step)
      this.#stream.write(
        `${eraseLine}${this.#paint('past', elapsed(until - this.#step.at))}  ${this.#step.text}\n`,
      );
  }

  #draw(): void {
    if (!this.#step) return;
    // A line that wraps could not be erased.
    const line = `${elapsed(Date.now() - this.#step.at)}  ${this.#step.text}`.slice(
      0,
      (this.#stream.columns || 80) - 1,
    );
    this.#stream.write(eraseLine + this.#paint('present', line));
  }
}
