import { hasCode, messageOf } from './errors.ts';
import type { Logger } from './log.ts';
import { isSuspended, type ProcessId } from './procfs.ts';
import { awaitExit } from './signals.ts';
import { answersInTime, askEveryMs, type Question } from './vigil.ts';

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

interface Vigil {
  charge: Charge;
  ended: AbortController;
  question: Question;
  isAsking: boolean;
}

/**
 * Checks each process that `charges` lists, and kills one that hangs. Its keeper then restarts it as after any death.
 * Returns a function that reads the list at once, for a caller who knows that it has changed.
 */
export function keepVigils(
  charges: () => Charge[],
  log: Logger,
  signal: AbortSignal,
  end = awaitExit,
): () => void {
  const kept = new Map<string, Vigil>();
  const onError = (error: unknown): void => log.error(`a check for life failed: ${messageOf(error)}`);

  function review(): void {
    try {
      const wanted = new Map(charges().map((charge) => [`${charge.id.pid} ${charge.id.startTicks}`, charge]));
      for (const [key, { ended }] of kept) if (!wanted.has(key) && kept.delete(key)) ended.abort();
      for (const [key, charge] of wanted) {
        if (kept.has(key)) continue;
        const ended = new AbortController();
        kept.set(key, {
          charge,
          ended,
          question: anySign(charge.id, charge.asker(ended.signal)),
          isAsking: false,
        });
      }
    } catch (error) {
      onError(error);
    }
  }

  async function check(vigil: Vigil): Promise<void> {
    const { id, name, labels = { name } } = vigil.charge;
    vigil.isAsking = true;
    try {
      if (await answersInTime(id, vigil.question, vigil.ended.signal)) return;
      log.error(labels, `${name} hangs, and is being replaced`);
      await end(id, 0);
    } catch (error) {
      if (!vigil.ended.signal.aborted) onError(error);
    } finally {
      vigil.isAsking = false;
    }
  }

  // All are asked in one go, which takes far less CPU than waking up for each.
  function checkAll(): void {
    review();
    for (const vigil of kept.values()) if (!vigil.isAsking) void check(vigil);
  }

  const timer = setInterval(checkAll, askEveryMs);
  signal.addEventListener('abort', () => {
    clearInterval(timer);
    for (const { ended } of kept.values()) ended.abort();
  });
  return review;
}
