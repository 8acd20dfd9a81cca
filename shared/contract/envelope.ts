import * as z from 'zod';
import { failure } from './fields.ts';

/**
 * A command can take minutes, and a caller must learn in seconds that its service has died. So a
 * service answers `working` after this long, and the caller asks again under the same call id.
 */
export const pollMs = 1000;

/** How long a caller waits for each answer, which leaves a second for the way. */
export const answerWaitMs = pollMs + 1000;

export const callEnvelope = z.object({
  call: z.string().max(64),
  /** The deadline, as the time left: hosts' clocks may differ. */
  timeoutMs: z
    .int()
    .min(0)
    .max(2 ** 31 - 1),
  input: z.unknown(),
  /** The last echo that the caller was given, or an empty one. A call that lacks the field is taken as it comes. */
  echo: z.string().max(128).optional(),
});

export const answerEnvelope = z.discriminatedUnion('status', [
  z.object({ status: z.literal('done'), output: z.unknown() }),
  z.object({ status: z.literal('failed'), failure }),
  z.object({ status: z.literal('working'), note: z.string().optional(), echo: z.string().optional() }),
]);

export type Answer = z.infer<typeof answerEnvelope>;
