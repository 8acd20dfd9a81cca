import * as z from 'zod';
import { redact } from '../system/redact.ts';
import { duration, text } from './fields.ts';
import { rollRequest } from './request.ts';
import { tagOf, tryParseVersion } from './version.ts';

export const fleetId = text('1 to 48 letters, digits, "_" or "-"', /^[A-Za-z0-9_-]{1,48}$/);

export interface Requirement {
  key: string;
  value?: string;
  negated: boolean;
}

/** Reads `env=prod,tier!=edge,gpu,!legacy`. */
export function parseSelector(selector: string): Requirement[] | undefined {
  const terms = selector
    .split(',')
    .map((term) => /^(?:(!?)([^\s=!(),]+)|([^\s=!(),]+) *(!=|==?) *([^=!(),]+))$/.exec(term.trim()));
  const requirements = terms.flatMap((match) => {
    if (!match) return [];
    const [, not, alone, key = alone ?? '', sign, value] = match;
    return { key, value: value?.trim(), negated: not === '!' || sign === '!=' };
  });
  return requirements.length === terms.length ? requirements : undefined;
}

/** A version, and the clusters that it is for. */
export interface Target {
  version: string;
  /** `kubernetes`, `k3s`, or a custom distribution's name. */
  distribution: string;
  /** The minor that they run now. */
  minor?: string;
}

/** Reads `v1.37.3`, `1.36=v1.37.3`, `kcp=v0.28.1` or `k3s/1.36=v1.37.3+k3s1`. */
export function parseTarget(target: string): Target | undefined {
  const [, named, minor, rest = ''] =
    /^(?:(?!=)(?:([a-z][a-z0-9-]*)(?:\/|(?==)))?(?:v?(\d+\.\d+))?=)?([^=]*)$/.exec(target) ?? [];
  const version = tryParseVersion(rest);
  return (
    version && {
      version: tagOf(version),
      distribution: named ?? (version.build?.startsWith('k3s') ? 'k3s' : 'kubernetes'),
      minor,
    }
  );
}

const count = (least: number): z.ZodInt => z.int().min(least).max(10_000);

export const fleetRequest = z.strictObject({
  id: fleetId,
  selector: text(
    'labels such as env=prod,tier!=edge',
    (value) => value.length <= 1024 && parseSelector(value) !== undefined,
  ),
  to: z
    .array(text('a version such as v1.37.3, or 1.36=v1.37.3', (value) => parseTarget(value) !== undefined))
    .min(1)
    .max(50),
  allowMinor: z.boolean().default(false),
  canary: count(0).default(1),
  waveSize: count(1).default(5),
  maxParallel: count(1).default(5),
  maxPerHost: count(1).default(1),
  soak: duration.default('1m'),
  failureBudget: count(0).default(0),
  /** For each cluster's request. */
  roll: rollRequest
    .pick({ soak: true, idleBound: true, watch: true, now: true, force: true, reversible: true })
    .default({}),
  requestedBy: z.string().max(256).overwrite(redact).optional(),
  reason: z.string().max(1024).overwrite(redact).optional(),
});
export type FleetRequest = z.infer<typeof fleetRequest>;

export const fleetMember = z.object({
  cluster: z.string(),
  host: z.string(),
  fromVersion: z.string(),
  toVersion: z.string(),
  state: z.enum(['skipped', 'fetching', 'pending', 'rolling', 'succeeded', 'failed', 'notRolled']),
  /** The canaries are wave 0. */
  wave: z.number().optional(),
  roll: z.string().optional(),
  error: z.string().optional(),
});
export type FleetMember = z.infer<typeof fleetMember>;

/** How a fleet's roll stands. With an `outcome`, this is its one report. */
export const fleetSummary = z.looseObject({
  id: z.string(),
  selector: z.string(),
  phase: z.enum(['fetching', 'rolling', 'soaking', 'paused', 'stopping', 'done']),
  outcome: z.enum(['succeeded', 'partial', 'halted', 'cancelled']).optional(),
  error: z.string().optional(),
  wave: z.number(),
  soakUntil: z.string().optional(),
  clusters: z.array(fleetMember),
  /** Clusters whose labels could not be read. */
  unreachable: z.array(z.string()),
  /** Of the request, so that another cannot use its id. */
  requestDigest: z.string().optional(),
  requestedBy: z.string().optional(),
  reason: z.string().optional(),
  startedAt: z.string(),
  doneAt: z.string().optional(),
});
export type FleetSummary = z.infer<typeof fleetSummary>;
