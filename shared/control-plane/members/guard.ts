import { BatonError } from '../../system/errors.ts';
import { lastWords } from '../../system/logs.ts';
import type { Member } from './member.ts';
import type { Slot } from './slot.ts';
import { recorded } from './start.ts';

/** The error for the first of `members` that is not running behind its gate, if any. */
export function casualty(slot: Slot, members: Member[]): BatonError | undefined {
  const dead = members.find((member) => !slot.cluster.isServing(recorded(slot, member)));
  return (
    dead &&
    new BatonError('MemberExited', `${dead.name} in slot ${slot.name} exited: ${lastWords(slot.logOf(dead))}`)
  );
}

/** Runs work that is pointless once one of `members` has died, and aborts it if one does. */
export async function whileAlive<T>(
  slot: Slot,
  members: Member[],
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const died = new AbortController();
  const check = (): void => {
    const error = casualty(slot, members);
    if (error) died.abort(error);
  };
  const timer = setInterval(check, 50);
  try {
    check();
    died.signal.throwIfAborted();
    return await work(AbortSignal.any([signal, died.signal]));
  } finally {
    clearInterval(timer);
  }
}
