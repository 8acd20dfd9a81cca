import * as z from 'zod';
import { redact } from '../system/redact.ts';
import { duration, text } from './fields.ts';
import { authorship } from './login.ts';
import { rollRequest } from './request.ts';
import { tagOf, tryParseMinor, tryParseVersion } from './version.ts';

export const fleetId = text('1 to 48 letters, digits, "_" or "-"', /^[A-Za-z0-9_-]{1,48}$/);

/** With its errors, a fleet's state must fit in one NATS message. */
export const mostClusters = 1000;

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

/** Reads `v1.37.3`, `1.36=v1.37.3`, `kcp=v0.28.1` or `k3s/1.36=v1.37.3+k3s1`. A minor may stand for the version. */
export function parseTarget(target: string): Target | undefined {
  const [, named, minor, rest = ''] =
    /^(?:(?!=)(?:([a-z][a-z0-9-]*)(?:\/|(?==)))?(?:v?(\d+\.\d+))?=)?([^=]*)$/.exec(target) ?? [];
  const wholeMinor = tryParseMinor(rest);
  if (wholeMinor) return { version: wholeMinor, distribution: named ?? 'kubernetes', minor };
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
  id: fleetId.describe(
    'A name that you choose for the fleet roll. The same request again follows that fleet roll.',
  ),
  selector: text(
    'labels such as env=prod,tier!=edge',
    (value) => value.length <= 1024 && parseSelector(value) !== undefined,
  ).describe(
    'Which clusters to roll, by their labels. Every term must hold: `env=prod`, `tier!=edge`, `gpu` (it has the label) or `!legacy` (it does not).',
  ),
  to: z
    .array(text('a version such as v1.37.3, or 1.36=v1.37.3', (value) => parseTarget(value) !== undefined))
    .min(1)
    .max(50)
    .describe(
      "The targets. A plain version is for that distribution's clusters; of several, each cluster takes the version of its own minor, or else the next above. `1.36=v1.37.3` and `k3s/1.36=v1.37.3+k3s1` are for clusters that run that minor, and `kcp=v0.28.1` is for a custom distribution. A minor such as `1.36` in place of a version means its newest patch when the fleet roll begins.",
    ),
  allowMinor: z.boolean().default(false).describe('Allows a cluster to move to the next minor.'),
  canary: count(0)
    .default(1)
    .describe(
      'How many clusters go first. If any of them fails, the fleet halts whatever its failure budget.',
    ),
  waveSize: count(1).default(5).describe('How many clusters are in each later wave.'),
  maxParallel: count(1).default(5).describe("How many of this fleet's rolls may run at once."),
  maxPerHost: count(1).default(1).describe("How many of this fleet's rolls may run at once on one host."),
  soak: duration
    .default('1m')
    .describe(
      'How long to wait between waves. A cluster of the wave just rolled has failed if it is seen three times not Ready, or rolled back. This soak rolls nothing back: `roll.soak` does.',
    ),
  failureBudget: count(0).default(0).describe('How many clusters may fail before the fleet halts.'),
  roll: rollRequest
    .pick({ soak: true, idleBound: true, watch: true, now: true, force: true, reversible: true })
    .default({})
    .describe("Fields for each cluster's own request."),
  requestedBy: z
    .string()
    .max(256)
    .overwrite(redact)
    .optional()
    .describe('Who asks. It is copied to the report.'),
  reason: z
    .string()
    .max(1024)
    .overwrite(redact)
    .optional()
    .describe('Why you ask. It is copied to the report.'),
});
export type FleetRequest = z.infer<typeof fleetRequest>;

export const fleetMember = z.object({
  cluster: z.string().describe("The cluster's name."),
  host: z.string().describe('The host that runs it.'),
  fromVersion: z.string().describe('Its version when the fleet roll began.'),
  toVersion: z.string().describe('Its target.'),
  action: z
    .enum(['create', 'start', 'roll', 'update', 'prune'])
    .optional()
    .describe(
      'In a fleet roll of files: what its file was found to need. `update` is a change without a roll, and `prune` stops a cluster that no file lists.',
    ),
  state: z
    .enum(['skipped', 'fetching', 'pending', 'rolling', 'succeeded', 'failed', 'notRolled'])
    .describe(
      'How far it has come. `skipped` means that it was at or past its target, and `notRolled` that the fleet roll ended first.',
    ),
  wave: z.number().optional().describe('The number of its wave. The canaries are wave 0.'),
  roll: z
    .string()
    .optional()
    .describe(
      'The id of its own roll and report: `fleet-ID`, or `fleet2-ID` if a pause took the first back. With an `action` other than `roll`, there may be no such report.',
    ),
  error: z.string().optional().describe('Why it failed.'),
  errorCode: z.string().optional().describe("In a fleet roll of files: the error's code, if it has one."),
});
export type FleetMember = z.infer<typeof fleetMember>;

/** How a fleet's roll stands. With an `outcome`, this is its one report. */
export const fleetSummary = z.looseObject({
  id: z.string().describe("The fleet roll's id."),
  selector: z
    .string()
    .describe(
      'The selector, copied from the request. For a fleet roll of files it is empty, unless that prunes.',
    ),
  asked: z
    .object(fleetRequest.omit({ id: true, selector: true, requestedBy: true, reason: true }).shape)
    .optional()
    .describe("The request's targets, waves and budget. It is absent for a fleet roll of files."),
  files: z
    .number()
    .optional()
    .describe('For a fleet roll that `baton apply` has started: how many files it was given.'),
  phase: z
    .enum(['fetching', 'rolling', 'soaking', 'paused', 'stopping', 'done'])
    .describe('What the fleet roll is doing.'),
  outcome: z
    .enum(['succeeded', 'partial', 'halted', 'cancelled'])
    .optional()
    .describe(
      'How it ended. `partial` means that some clusters failed within the budget or were unreachable, and `halted` that a failure stopped it.',
    ),
  error: z.string().optional().describe('Why it did not succeed.'),
  wave: z.number().describe('The number of the wave that it has reached.'),
  soakUntil: z.string().optional().describe('When the present wait between waves ends.'),
  clusters: z
    .array(fleetMember)
    .describe('Each cluster that the selector matched, or that the files change.'),
  unreachable: z
    .array(z.string())
    .describe(
      'The clusters that were left out because their hosts did not answer with their labels. The selector might have matched them.',
    ),
  requestDigest: z
    .string()
    .optional()
    .describe('A digest of the request, so that another request cannot use its id.'),
  ...authorship.shape,
  startedAt: z.string().describe('When the fleet roll began.'),
  doneAt: z.string().optional().describe('When it ended.'),
});
export type FleetSummary = z.infer<typeof fleetSummary>;
