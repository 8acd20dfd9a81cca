import { BatonError } from '../../../shared/errors.ts';
import { lastWords } from '../../../shared/system/logs.ts';
import type { Member, Site } from './member.ts';
import { recorded } from './start.ts';

/** The error for the first of `members` that is not running behind its gate, if any. */
export function casualty(site: Site, members: Member[]): BatonError | undefined {
  const dead = members.find((member) => !site.cluster.isServing(recorded(site, member)));
  return (
    dead &&
    new BatonError('MemberExited', `${dead.name} in slot ${site.slot} exited: ${lastWords(site.logOf(dead))}`)
  );
}

/** Runs work that is pointless once one of `members` has died, and aborts it if one does. */
export async function whileAlive<T>(
  site: Site,
  members: Member[],
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const died = new AbortController();
  const check = (): void => {
    const error = casualty(site, members);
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
