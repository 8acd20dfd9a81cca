import * as z from 'zod';
import { requestCounts } from '../../../shared/contract/counts.ts';
import type { Phase } from '../../../shared/contract/event.ts';
import { failure } from '../../../shared/contract/fields.ts';
import { baseline, ending, plan } from '../../../shared/contract/host.ts';
import { lineup } from '../../../shared/contract/lineup.ts';
import {
  type Operation,
  type OperationOf,
  type Origin,
  operation,
  originOf,
  wantedFile,
} from '../../../shared/contract/operation.ts';
import { findings, leg, report } from '../../../shared/contract/report.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Tour } from '../tour/state.ts';
import { stage, tour } from '../tour/state.ts';

const at = <Name extends string, Shape extends z.ZodRawShape>(
  step: Name,
  shape: Shape,
): z.ZodObject<{ step: z.ZodLiteral<Name> } & Shape> => z.object({ step: z.literal(step), ...shape });

/** Milliseconds since the epoch. */
const instant = z.number();

const paused = { since: instant, deadline: instant, kubeconfig: z.string() };
const watching = { baseline, holdersStoppedAt: ending.shape.holdersStoppedAt, deadline: instant };

/** What a soak has seen so far. */
const tally = z.object({
  samples: z.number(),
  /** How many of the latest had a complaint. */
  strikes: z.number(),
  /** The counts that the error rate is taken from. */
  anchor: z.object({ at: instant, requests: z.number(), errors: z.number() }).optional(),
  lookedAt: instant,
  blindMs: z.number(),
});
export type Tally = z.infer<typeof tally>;

/** The command that a roll sends next, with what that command and those after it need. */
const position = z.discriminatedUnion('step', [
  at('queued', {}),
  at('create', {}),
  at('recreate', {}),
  at('delete', {}),
  at('compare', { deadline: instant, file: wantedFile }),
  at('update', { deadline: instant, file: wantedFile }),
  at('probe', { deadline: instant, opensAt: instant.optional() }),
  at('claim', { deadline: instant }),
  at('rollLink', {}),
  at('restore', {}),
  at('plan', {}),
  at('inspect', { plan }),
  at('awaitIdle', { plan, since: instant, deadline: instant, waited: z.boolean() }),
  at('inspectAgain', { plan }),
  at('backUp', {}),
  at('place', {}),
  at('prove', {}),
  at('offer', {}),
  at('paused', paused),
  at('checkOld', paused),
  /** `anchor` has the front's counts at its start. */
  at('canary', { since: instant, deadline: instant, anchor: requestCounts.optional() }),
  at('observe', {}),
  at('commit', { baseline }),
  at('switch', { baseline }),
  at('retire', { baseline, deadline: instant }),
  at('soak', { watch: z.object(watching), since: instant, deadline: instant, tally }),
  at('conclude', watching),
  at('abort', { failure, placed: z.boolean(), baseline: baseline.optional(), deadline: instant }),
  /** The command is the tour's first errand. */
  at('tour', {
    phase: z.custom<Phase>((value) => typeof value === 'string'),
    delayMs: z.number().optional(),
  }),
  at('done', { report }),
]);

export type Position = z.infer<typeof position>;
export type StepName = Position['step'];

/** An operation, and how far it has come. */
export const rollState = z.object({
  cluster: z.string(),
  host: z.string(),
  operation,
  /** Of what was asked for. The operation itself changes as it goes. */
  digest: z.string().optional(),
  /** A request can lead to several rolls on the host: how many have ended, and those that belong in the report. */
  turn: z.number().optional(),
  legs: z.array(leg).optional(),
  /** Why the roll before this one is being undone. */
  reverting: failure.optional(),
  /** The share of its requests that the old slot failed. */
  errorRate: z.number().optional(),
  /** For a file that concerns several hosts: what its tour is to do, once the wait for a window is over. */
  agenda: z.object({ stages: z.array(stage), lineup: lineup.optional() }).optional(),
  /** While the operation goes over several hosts. */
  tour: tour.optional(),
  position,
  /** From the host. Without it, a roll that is past waiting must claim the cluster again. */
  fence: z.number().optional(),
  findings,
  /** How often it has been taken up since a command last had a result. */
  resumptions: z.number().optional(),
  /** Why it waits. With one, the next command follows after a pause. */
  reason: z.string().optional(),
});

export type Roll = z.infer<typeof rollState>;
export type Touring = Roll & { tour: Tour };
export type RollAt<Name extends StepName> = Roll & { position: Extract<Position, { step: Name }> };

/** The roll's operation, for a step that only those kinds reach. */
export function operationIn<Kind extends Operation['kind']>(roll: Roll, ...kinds: Kind[]): OperationOf<Kind> {
  if (kinds.some((kind) => kind === roll.operation.kind)) return roll.operation as OperationOf<Kind>;
  throw new BatonError('Internal', `a ${roll.operation.kind} has no step ${roll.position.step}`);
}

/** What was asked for, also while a tour has one host do something else. */
export const askedOf = ({ tour, operation }: Roll): Operation => tour?.asked ?? operation;

/** A roll that changes nothing. It stands in where a report is due for a request that is unusable or lost. */
export function restartFor(asker: Origin): Operation {
  return { ...originOf(asker), kind: 'upgrade', options: {}, target: {} };
}
