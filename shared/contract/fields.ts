import * as z from 'zod';
import { errorCodes } from '../system/errors.ts';
import { redactRefused } from '../system/redact.ts';
import { longestDurationMs, tryParseDuration } from './duration.ts';
import { isMinor, parseVersion, tagOf, tryParseMinor, tryParseVersion } from './version.ts';

/** A value from outside, fit for an error. It may be a secret in the wrong field, or nested without end. */
export function quote(value: unknown): string {
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'a list' : 'an object';
  const text =
    JSON.stringify(typeof value === 'string' ? redactRefused(value.slice(0, 4096)) : value) ?? 'nothing';
  return text.length > 80 ? `${text.slice(0, 77)}...` : text;
}

/** `what` completes "expected ...". It is also the title in the JSON Schemas, which get a pattern too. */
export function text(what: string, rule: RegExp | ((value: string) => boolean)): z.ZodString {
  const error = (issue: { input?: unknown }): string => `expected ${what}, got ${quote(issue.input)}`;
  const accepts = rule instanceof RegExp ? (value: string): boolean => rule.test(value) : rule;
  const meta = { title: what, ...(rule instanceof RegExp && { pattern: rule.source }) };
  return z.string({ error }).refine(accepts, { error, abort: true }).meta(meta);
}

export const dnsLabel = text(
  'a DNS label (up to 63 lower-case letters, digits and inner hyphens)',
  /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
);

export const serverName = text(
  'an IP address or a DNS name in lower case',
  (value) =>
    z.ipv6().safeParse(value).success ||
    (value.length <= 253 &&
      /^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/.test(value)),
);

export const rollId = text('1 to 64 letters, digits, "_" or "-"', /^[A-Za-z0-9_-]{1,64}$/);

export const duration = text(
  'a duration such as 90s or 1h30m, up to 336h',
  (value) => (tryParseDuration(value) ?? Number.POSITIVE_INFINITY) <= longestDurationMs,
);

/** Accepts every spelling of a version, and gives the release's tag. */
export const version = text(
  'a version such as v1.37.3',
  (value) => tryParseVersion(value) !== undefined,
).overwrite((value) => (tryParseVersion(value) ? tagOf(parseVersion(value)) : value));

export const minor = text('a minor such as 1.36', isMinor).overwrite(
  (value) => tryParseMinor(value) ?? value,
);

/** A minor stands for its newest patch. It stays a minor until a host looks that up, so a repeated request is equal. */
export const versionOrMinor = text(
  'a version such as v1.37.3, or a minor such as 1.37',
  (value) => isMinor(value) || tryParseVersion(value) !== undefined,
).overwrite((value) => tryParseMinor(value) ?? version.safeParse(value).data ?? value);

export const absolutePath = text(
  'an absolute path',
  (value) => value.startsWith('/') && !value.includes('\0') && value.length < 4096,
);

const rfc3339 = z.iso.datetime({ offset: true });
const isTime = (value: string): boolean => rfc3339.safeParse(value).success;
const inUtc = (value: string): string =>
  isTime(value) && !value.endsWith('Z') ? new Date(value).toISOString() : value;
/** Accepts any offset, and gives UTC, unless that leaves the years that RFC 3339 can write. */
export const time = text('an RFC 3339 time such as 2030-01-31T22:00:00Z', (value) =>
  isTime(inUtc(value)),
).overwrite(inUtc);

export const port = z.int().min(1).max(65_535);

export const slot = z.enum(['a', 'b']);
export type SlotName = z.infer<typeof slot>;

export function otherSlot(one: SlotName): SlotName {
  return one === 'a' ? 'b' : 'a';
}

export const failure = z.object({
  code: z
    .enum(errorCodes)
    .catch('Internal')
    .meta({ title: 'an error code', description: "The error's code." }),
  message: z.string().describe('The error, in words.'),
});
