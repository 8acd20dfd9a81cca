import type { Answer } from '../wire/answer.ts';
import { type Encoding, Splitter } from './encodings.ts';

type Next = Buffer | 'interrupted' | 'ended';

/** The events of one answer. The reader can be called away while it waits, and come back without having lost one. */
export class Feed {
  readonly #answer: Answer;
  readonly #splitter: Splitter;
  readonly #unwrap: ((piece: Buffer) => Buffer | 'ended' | undefined) | undefined;
  #waiter: { resolve(next: Next): void; reject(error: unknown): void } | undefined;

  /** With `unwrap`, the answer consists of pieces that yield an event only now and then. */
  constructor(
    answer: Answer,
    encoding: Pick<Encoding, 'lengthOf'>,
    unwrap?: (piece: Buffer) => Buffer | 'ended' | undefined,
  ) {
    this.#answer = answer;
    this.#splitter = new Splitter(encoding);
    this.#unwrap = unwrap;
    answer.onMore(() => this.#serve());
  }

  /** It rejects if the answer breaks off. */
  next(): Promise<Next> {
    return new Promise((resolve, reject) => {
      this.#waiter = { resolve, reject };
      this.#serve();
    });
  }

  interrupt(): void {
    this.#waiter?.resolve('interrupted');
    this.#waiter = undefined;
  }

  #serve(): void {
    const waiter = this.#waiter;
    if (!waiter) return;
    try {
      const next = this.#find();
      if (!next) return;
      waiter.resolve(next);
    } catch (error) {
      waiter.reject(error);
    }
    this.#waiter = undefined;
  }

  /** Whole events only: what has come of another when the answer ends is dropped. */
  #find(): Buffer | 'ended' | undefined {
    for (;;) {
      const piece = this.#splitter.next();
      if (piece) {
        const event = this.#unwrap ? this.#unwrap(piece) : piece;
        if (event) return event;
      } else if (!this.#splitter.add(this.#answer.take())) {
        if (this.#answer.state === 'broken') throw new Error('the answer was cut short');
        return this.#answer.state === 'whole' ? 'ended' : undefined;
      }
    }
  }
}
