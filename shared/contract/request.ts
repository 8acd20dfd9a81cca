import * as z from 'zod';
import { BatonError } from '../system/errors.ts';
import { redact } from '../system/redact.ts';
import { absolutePath, duration, rollId, text, time, version, versionOrMinor } from './fields.ts';
import { parseJson, plainFields } from './json.ts';
import { decodeText, unreadable, unreadableAdvice } from './text.ts';
import { describeFault, TextFault } from './text-fault.ts';

export const maxRequestBytes = 16 * 1024;
const mostSalvagedBytes = 1024 * 1024;

/** What a request leaves out stays as it is. */
export const rollRequest = z.strictObject({
  id: rollId.describe(
    'A name that you choose for the roll. It belongs to the first request that has it, so sending the same request again starts no second roll.',
  ),
  kind: z
    .enum(['cluster', 'link'])
    .describe(
      '`cluster` rolls the control plane. `link` rolls one of its links, and takes no version and no program but `dumbpipe`.',
    ),
  version: versionOrMinor
    .optional()
    .describe(
      'The version to roll to: any patch of the same minor or of the next. A minor such as `1.36` means its newest patch when the roll starts. Without it, the roll is a restart.',
    ),
  k3s: absolutePath
    .optional()
    .describe('The path of the k3s to roll to, in a directory that the host allows.'),
  kine: absolutePath
    .optional()
    .describe('The path of the kine to roll to, in a directory that the host allows.'),
  dumbpipe: absolutePath
    .optional()
    .describe('With `kind: link`: the path of the dumbpipe to roll to, in a directory that the host allows.'),
  service: z
    .string()
    .max(63)
    .overwrite((name) => redact(name).slice(0, 63))
    .optional()
    .describe('With `kind: link`: the link to roll, which is `apiserver` or `openbao`.'),
  idleBound: duration
    .optional()
    .describe(
      "How long to wait for working pods before the roll goes on anyway. `0s` skips the wait. Without it, the cluster's `idle.bound` applies, or else the `idle` bound.",
    ),
  watch: duration
    .optional()
    .describe(
      'How long to follow leases and nodes after the switch. With no nodes, this ends once every lease has moved. Without it, the `watch` bound applies.',
    ),
  repair: z
    .boolean()
    .optional()
    .describe(
      'Rolls a broken cluster. The roll goes ahead of the queue, heeds no window, and skips all that needs the old slot to answer, including the proof.',
    ),
  force: z
    .boolean()
    .optional()
    .describe('Goes on although an advisory check objects. Blocking checks and the proof still apply.'),
  now: z
    .boolean()
    .optional()
    .describe('Skips the maintenance windows and the wait for pods. The roll keeps its place in the queue.'),
  pause: z
    .boolean()
    .optional()
    .describe('Pauses once the new slot is proven, until the roll is promoted or aborted.'),
  pauseBound: duration
    .optional()
    .describe(
      'With `pause`: how long the pause may last before the roll is aborted. Without it, the `pause` bound applies.',
    ),
  canary: text('a share from 1% to 100%', /^([1-9]\d?|100)%$/)
    .optional()
    .describe(
      'The share of new requests that goes to the new slot before the commit. It needs a terminating front, and is not for a repair or a rollback.',
    ),
  canaryFor: duration
    .optional()
    .describe('With `canary`: how long the canary lasts. Without it, the `canary` bound applies.'),
  soak: duration
    .optional()
    .describe(
      'How long to watch the new slot after the switch. If it goes bad, Baton rolls back where that is safe. It is not for a rollback.',
    ),
  reversible: z
    .boolean()
    .optional()
    .describe(
      "In an upgrade to a new minor, has the new programs emulate the old minor until a finalize, so that a rollback stays possible. Without it, the cluster file's `reversible` applies.",
    ),
  acrossMinors: z
    .boolean()
    .optional()
    .describe('Allows a `version` that is several minors ahead. Baton makes one roll for each minor.'),
  via: z
    .array(versionOrMinor)
    .max(10)
    .optional()
    .describe(
      'The versions to pass through on the way to `version`. Without them, a roll across minors takes the newest patch of each minor that the host has.',
    ),
  rollback: z
    .boolean()
    .optional()
    .describe(
      'Returns to the programs and settings from before the last roll that changed any. It takes no version or program.',
    ),
  finalize: z
    .boolean()
    .optional()
    .describe(
      'Ends the emulation of a reversible upgrade, after a backup, and closes former ports and addresses. It takes no version or program.',
    ),
  expectVersion: version
    .optional()
    .describe('Refuses the roll unless the cluster runs this version when the roll starts.'),
  expiresAt: time.optional().describe('Refuses the roll unless it starts before this time.'),
  requestedAt: time.optional().describe('When you asked. It is copied to the report.'),
  requestedBy: z
    .string()
    .overwrite(redact)
    .optional()
    .describe('A note of who asks. It is copied to the report.'),
  reason: z.string().overwrite(redact).optional().describe('Why you ask. It is copied to the report.'),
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
