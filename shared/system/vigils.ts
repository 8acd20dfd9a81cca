import { hasCode, messageOf } from './errors.ts';
import type { Logger } from './log.ts';
import { isSuspended, type ProcessId } from './procfs.ts';
import { awaitExit } from './signals.ts';
import { type Question, untilHung } from './vigil.ts';

export type Ask = (signal: AbortSignal) => Promise<unknown>;

/** A process that is checked for life. */
export interface Charge {
  id: ProcessId;
  name: string;
  /** The fields of the line that is logged if the process hangs. */
  labels?: object;
  /** Makes the request that the process must answer, if there is one. `ended` aborts when the checks are over. */
  asker(ended: AbortSignal): Ask | undefined;
}

/**
 * Even an error counts as an answer. The fault may be the asker's own, such as an expired certificate, and that must
 * not end a process which serves. So a process fails the check only by silence, or by being stopped with a signal.
 */
function anySign(id: ProcessId, ask: Ask = async () => {}): Question {
  return async (signal) => {
    const answered = await ask(signal).then(
      () => true,
      (error) => !hasCode(error, 'ETIMEDOUT') && !/no answer within|timed out/.test(messageOf(error)),
    );
    return answered && !isSuspended(id);
  };
}

const reviewMs = 2000;

/** Checks each process that `charges` lists, and kills one that hangs. Its keeper then restarts it as after any death. */
export function keepVigils(charges: () => Charge[], log: Logger, signal: AbortSignal, end = awaitExit): void {
  const kept = new Map<string, AbortController>();
  const onError = (error: unknown): void => log.error(`a check for life failed: ${messageOf(error)}`);
  function review(): void {
    const wanted = new Map(charges().map((charge) => [`${charge.id.pid} ${charge.id.startTicks}`, charge]));
    for (const [key, vigil] of kept) if (!wanted.has(key)) vigil.abort();
    for (const [key, { id, name, labels = { name }, asker }] of wanted) {
      if (kept.has(key)) continue;
      const vigil = new AbortController();
      kept.set(key, vigil);
      untilHung(id, anySign(id, asker(vigil.signal)), vigil.signal)
        .then(async (hangs) => {
          if (!hangs) return;
          log.error(labels, `${name} hangs, and is being replaced`);
          await end(id, 0);
        })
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
