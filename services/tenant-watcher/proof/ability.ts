import type { Api } from '../../../shared/kube/api.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';

/** The two servers of a roll. */
export interface Slots {
  old: Api;
  fresh: Api;
  signal: AbortSignal;
  note(text: string): void;
}

/** Something that users need of a server. */
export interface Ability {
  /** It completes "the new slot does not", as in "accept the tokens of that issuer". */
  what: string;
  /** Undefined if the server has the ability, and otherwise what was seen. */
  lack(api: Api): Promise<string | undefined>;
  /** Whether the old slot is no better, if `lack` cannot tell that. */
  isExcused?(problem: string): Promise<boolean>;
  /** How long the new slot may lack it. By default, until the proof's deadline. */
  patienceMs?: number;
  remedy?(): string | Promise<string>;
}

/** Short at first, so that a healthy roll loses little time. */
export const pauseAfter = (waitedMs: number, signal: AbortSignal): Promise<void> =>
  sleep(Math.min(50 + waitedMs / 10, 1000), signal).catch(() => {});

/** Waits until the new slot has an ability. If the old slot lacks it too, that is only a warning. */
export async function requireAbility(slots: Slots, ability: Ability): Promise<string[]> {
  const { old, fresh, signal, note } = slots;
  const { what, patienceMs = Number.POSITIVE_INFINITY } = ability;
  const lack = (api: Api): Promise<string | undefined> => ability.lack(api).catch(messageOf);
  const { isExcused = async (): Promise<boolean> => (await lack(old)) !== undefined } = ability;

  const start = performance.now();
  let problem = await lack(fresh);
  if (problem === undefined) return [];
  if ((await isExcused(problem).catch(() => true)) && !signal.aborted)
    return [`the new slot does not ${what}, and neither does the old one: ${problem}`];

  note(`waiting for the new slot to ${what}`);
  const remedy = await ability.remedy?.();
  while (!signal.aborted && performance.now() - start < patienceMs) {
    await pauseAfter(performance.now() - start, signal);
    const latest = await lack(fresh);
    if (latest === undefined) return [];
    if (!signal.aborted) problem = latest;
  }
  throw new BatonError(
    'GateFailed',
    `the new slot does not ${what}: ${problem}${remedy ? `. ${remedy}` : ''}`,
  );
}
