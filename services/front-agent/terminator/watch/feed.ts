/** The events of one answer. The reader can be called away while it waits, and come back without having lost one. */
export class Feed {
  readonly #events: AsyncIterator<Buffer>;
  #awaited: Promise<IteratorResult<Buffer>> | undefined;
  #interrupt: (() => void) | undefined;

  constructor(events: AsyncIterable<Buffer>) {
    this.#events = events[Symbol.asyncIterator]();
  }

  async next(): Promise<Buffer | 'interrupted' | 'ended'> {
    this.#awaited ??= this.#events.next();
    const result = await new Promise<IteratorResult<Buffer> | undefined>((resolve, reject) => {
      this.#interrupt = () => resolve(undefined);
      this.#awaited?.then(resolve, reject);
    });
    if (!result) return 'interrupted';
    this.#awaited = undefined;
    return result.done ? 'ended' : result.value;
  }

  interrupt(): void {
    this.#interrupt?.();
  }
}
