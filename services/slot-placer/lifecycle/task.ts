import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { Serial } from '../../../shared/system/serial.ts';

/** A line of work that runs one piece at a time, and can be called off. */
export class Task {
  readonly #serial = new Serial();
  #cancel = new AbortController();

  get busy(): boolean {
    return this.#serial.isBusy('');
  }

  run<T>(work: (cancelled: AbortSignal) => Promise<T>): Promise<T> {
    const { signal } = this.#cancel;
    return this.#serial.run('', () => work(signal));
  }

  /** As `run`, for a call: its signal aborts at the caller's deadline, or when the work is called off. */
  runFor<T>({ signal, note }: CallContext, work: (context: CallContext) => Promise<T>): Promise<T> {
    return this.run((cancelled) => work({ signal: AbortSignal.any([signal, cancelled]), note }));
  }

  /** Aborts what is running or queued, and resolves when it has ended. */
  cancel(why: string): Promise<void> {
    this.#cancel.abort(new BatonError('Cancelled', why));
    this.#cancel = new AbortController();
    return this.#serial.run('', async () => {});
  }
}

/** A signal for work that nothing may call off, such as the end of a roll, which must leave exactly one slot. */
export const never = (): AbortSignal => new AbortController().signal;
