import * as z from 'zod';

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
  | 'restoring'
  | 'creating'
  | 'deleting'
  | 'aborting'
  | 'done';

export const rollEvent = z.looseObject({
  id: z.string(),
  cluster: z.string(),
  phase: z.string(),
  at: z.string(),
  /** Why the roll waits, or what it is doing. */
  reason: z.string().optional(),
});
export type RollEvent = z.infer<typeof rollEvent>;
