import { backOffMs } from '../../system/back-off.ts';
import { isAlive, type ProcessId } from '../../system/procfs.ts';
import type { Layout } from '../layout.ts';
import { findProcess } from '../processes.ts';

/** A process that ends sooner than this after its start has failed to start. */
const steadyMs = 5000;
const longestPauseMs = 30_000;

/** One process that the supervisor keeps running. */
export class Ward {
  readonly name: string;
  readonly #layout: Layout;
  #process: ProcessId | undefined;
  #startedAt = Number.NEGATIVE_INFINITY;
  #failures = 0;
  #dueAt: number | undefined;

  constructor(layout: Layout, name: string) {
    this.#layout = layout;
    this.name = name;
  }

  /** The process that ran at the last look. */
  get process(): ProcessId | undefined {
    return this.#process;
  }

  /** Whether the process runs, no matter who started it. */
  runs(): boolean {
    if (!this.#process || !isAlive(this.#process)) this.#process = findProcess(this.#layout, this.name);
    if (this.#process) this.#dueAt = undefined;
    return this.#process !== undefined;
  }

  /** Whether it is dead, and has been left alone for long enough. */
  isDue(now = performance.now()): boolean {
    if (this.runs()) return false;
    if (this.#dueAt === undefined) {
      this.#failures = now - this.#startedAt < steadyMs ? this.#failures + 1 : 0;
      this.#dueAt = now + backOffMs(this.#failures, longestPauseMs);
    }
    return now >= this.#dueAt;
  }

  /** Notes an attempt to start the process, whether or not it worked. */
  tried(now = performance.now()): void {
    this.#startedAt = now;
    this.#dueAt = undefined;
  }
}
