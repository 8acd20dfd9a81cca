import { hasCode, messageOf } from './errors.ts';
import { isSuspended, type ProcessId } from './procfs.ts';
import { type Question, untilHung } from './vigil.ts';

export interface Charge {
  id: ProcessId;
  /** Makes the question for this process. `ended` aborts when it will be asked no more. */
  question(ended: AbortSignal): Question;
  /** Ends the process, which has hung. Whoever restarts one that has died does the rest. */
  end(): Promise<unknown>;
}

/**
 * A question to which even an error is an answer: it may be the asker's own, such as a certificate that has expired, and
 * that must not end a process which serves. So only silence counts, and a process that has been stopped.
 */
export function anySign(
  id: ProcessId,
  ask: (signal: AbortSignal) => Promise<unknown> = async () => {},
): Question {
  return async (signal) => {
    const answered = await ask(signal).then(
      () => true,
      (error) => !hasCode(error, 'ETIMEDOUT') && !/no answer within|timed out/.test(messageOf(error)),
    );
    return answered && !isSuspended(id);
  };
}

const reviewMs = 2000;

/** Keeps a vigil over each process that `charges` gives, for as long as it gives it. */
export function keepVigils(
  charges: () => Charge[],
  onError: (error: unknown) => void,
  signal: AbortSignal,
): void {
  const kept = new Map<string, AbortController>();
  function review(): void {
    const wanted = new Map(charges().map((charge) => [`${charge.id.pid} ${charge.id.startTicks}`, charge]));
    for (const [key, vigil] of kept) if (!wanted.has(key)) vigil.abort();
    for (const [key, { id, question, end }] of wanted) {
      if (kept.has(key)) continue;
      const vigil = new AbortController();
      kept.set(key, vigil);
      untilHung(id, question(vigil.signal), vigil.signal)
        .then((hangs) => hangs && end())
        .catch(onError)
        .finally(() => {
          vigil.abort();
          kept.delete(key);
        });
    }
  }
  const timer = setInterval(() => {
    try {
      review();
    } catch (error) {
      onError(error);
    }
  }, reviewMs);
  signal.addEventListener('abort', () => {
    clearInterval(timer);
    for (const vigil of kept.values()) vigil.abort();
  });
}
