// What can turn an operation from its course, and the failures with which it then ends.

import * as z from 'zod';
import type { Decided } from '../../../shared/contract/login.ts';
import type { Failure } from '../../../shared/system/errors.ts';

/** What an operator has said of a roll. A `promote` holds only for the wait during which it was said. */
export const decision = z.object({
  verb: z.enum(['promote', 'abort']),
  during: z.string(),
  by: z.string().optional(),
  login: z.string().optional(),
  /** The phases in which an `abort` holds, if not all. */
  onlyIn: z.array(z.string()).optional(),
});
export type Decision = z.infer<typeof decision>;

/** A decision that has been taken, with its time. */
export const takenDecision = decision.extend({ at: z.string() });
export type TakenDecision = z.infer<typeof takenDecision>;

/** A decision as a report has it. */
export const shownOf = ({ verb, at, login, by }: TakenDecision): Decided => ({
  verb,
  at,
  login,
  requestedBy: by,
});

/** What can turn a roll from its course. */
export interface Orders {
  decision?: Decision;
  /** Whether an urgent operation is next in the queue. */
  urgentBehind?: boolean;
  /** Whether a roll is queued that cannot wait for a window. */
  pressingBehind?: boolean;
  /** That of the wanted spec. */
  generation?: number;
  /** The host on which an operation in the queue is to bring the cluster up. */
  nextHost?: string;
}

export const calledOff = ({ by, login }: Decision): Failure => ({
  code: 'Cancelled',
  message: `the roll was called off${by ? ` by ${by}` : ''}${login ? ` (login ${login})` : ''}`,
});

export const superseded = (generation: number): Failure => ({
  code: 'Superseded',
  message: `a later file, a rollback or a restore made generation ${generation} the wanted one before this roll started`,
});

export const overtaken: Failure = {
  code: 'Cancelled',
  message: 'a repair, a rollback, a restore or a delete went first',
};
