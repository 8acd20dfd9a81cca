// Who asked for an operation, and who steered it. No request has these fields: the scheduler fills them in.
import * as z from 'zod';

/** The login of what Baton starts by itself. A person's login begins with its role, so no person has this name. */
export const ownLogin = 'baton';

export const login = z
  .string()
  .describe(
    'Who asked, as NATS authenticated them, such as `roller-ci`. It is `baton` for what Baton starts by itself. It is absent if NATS did not say, and with `--local`.',
  );

/** What someone has sent, with the login that it came from. */
export type Signed<T> = T & { login?: string };

export const decided = z.object({
  verb: z
    .string()
    .describe(
      '`promote` or `abort` for a roll, `pause`, `resume` or `cancel` for a fleet roll, and `halt` or `resume` for a channel.',
    ),
  at: z.string().describe('When the scheduler took the order.'),
  login: login.optional(),
  requestedBy: z.string().optional().describe('A note of who asked, copied from the order.'),
});
export type Decided = z.infer<typeof decided>;

const decisions = z
  .array(decided)
  .describe('The orders that it was given while it was queued or under way, oldest first.');

/** What a roll's report and a fleet roll's say of the people behind them. */
export const authorship = z.object({
  login: login.optional(),
  requestedBy: z
    .string()
    .optional()
    .describe('A note of who asked, copied from the request. Nothing checks it.'),
  decisions: decisions.optional(),
  reason: z.string().optional().describe('Why it was asked for, copied from the request.'),
});
