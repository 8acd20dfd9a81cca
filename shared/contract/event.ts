import * as z from 'zod';
import { intent } from './intent.ts';

export type Phase =
  | 'waiting'
  | 'checking'
  | 'idling'
  | 'backingUp'
  | 'placing'
  | 'paused'
  | 'canary'
  | 'committing'
  | 'retiring'
  | 'soaking'
  | 'watching'
  | 'joining'
  | 'leaving'
  | 'catchingUp'
  | 'renewingStore'
  | 'restoring'
  | 'creating'
  | 'deleting'
  | 'aborting'
  | 'done';

export const rollEvent = z.looseObject({
  id: z.string().describe("The operation's id."),
  cluster: z.string().describe("The cluster's name."),
  phase: z
    .string()
    .describe(
      'The phase that the operation is in: `waiting`, `checking`, `idling`, `backingUp`, `placing`, `paused`, `canary`, `committing`, `retiring`, `soaking`, `watching`, `joining`, `leaving`, `catchingUp`, `renewingStore`, `restoring`, `creating`, `deleting`, `aborting` or `done`.',
    ),
  at: z.string().describe('When the event happened.'),
  reason: z.string().optional().describe('Why the operation waits, or what it is doing.'),
  intent: intent.optional().describe('In the event with which it is queued behind another: what it is for.'),
});
export type RollEvent = z.infer<typeof rollEvent>;
