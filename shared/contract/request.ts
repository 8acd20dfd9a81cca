import * as z from 'zod';
import { BatonError } from '../system/errors.ts';
import { redact } from '../system/redact.ts';
import { absolutePath, duration, rollId, text, time, version } from './fields.ts';
import { parseJson, plainFields } from './json.ts';
import { decodeText, unreadable, unreadableAdvice } from './text.ts';
import { describeFault, TextFault } from './text-fault.ts';

export const maxRequestBytes = 16 * 1024;
const mostSalvagedBytes = 1024 * 1024;

/** What a request leaves out stays as it is. */
export const rollRequest = z.strictObject({
  id: rollId,
  kind: z.enum(['cluster', 'link']),
  version: version.optional(),
  k3s: absolutePath.optional(),
  kine: absolutePath.optional(),
  dumbpipe: absolutePath.optional(),
  service: z
    .string()
    .max(63)
    .overwrite((name) => redact(name).slice(0, 63))
    .optional(),
  idleBound: duration.optional(),
  watch: duration.optional(),
  repair: z.boolean().optional(),
  force: z.boolean().optional(),
  now: z.boolean().optional(),
  pause: z.boolean().optional(),
  pauseBound: duration.optional(),
  canary: text('a share from 1% to 100%', /^([1-9]\d?|100)%$/).optional(),
  canaryFor: duration.optional(),
  soak: duration.optional(),
  reversible: z.boolean().optional(),
  acrossMinors: z.boolean().optional(),
  via: z.array(version).max(10).optional(),
  rollback: z.boolean().optional(),
  finalize: z.boolean().optional(),
  expectVersion: version.optional(),
  expiresAt: time.optional(),
  requestedAt: time.optional(),
  requestedBy: z.string().overwrite(redact).optional(),
  reason: z.string().overwrite(redact).optional(),
});

export type RollRequest = z.infer<typeof rollRequest>;

/** A null for any other field is more likely a lost value, and would change what the roll does or checks. */
const nullMeansAbsent = ['service', 'idleBound', 'watch', 'repair', 'requestedAt', 'requestedBy', 'reason'];

/**
 * A message's JSON, for `rollRequest` to check. It throws `BadRequest` and nothing else; the report
 * of that refusal takes its id from `salvageRequest`.
 */
export function decodeRequest(data: Uint8Array): unknown {
  if (data.length > maxRequestBytes)
    throw new BatonError(
      'BadRequest',
      `a request may have ${maxRequestBytes} bytes, and this has ${data.length}`,
    );
  const { text, damaged } = decodeText(data);
  try {
    if (damaged) throw new TextFault(text.indexOf(unreadable), unreadableAdvice);
    const body = parseJson(text) as Record<string, unknown> | null;
    for (const field of nullMeansAbsent) if (body?.[field] === null) delete body[field];
    return body;
  } catch (error) {
    throw new BatonError(
      'BadRequest',
      `the request is not JSON that Baton can read: ${describeFault(text, error)}`,
    );
  }
}

/** The plain fields of a message that is too long, deep or broken, as far as they can be read. It never throws. */
export function salvageRequest(data: Uint8Array): Record<string, unknown> {
  const { text } = decodeText(data.subarray(0, mostSalvagedBytes));
  return plainFields(text, maxRequestBytes);
}
