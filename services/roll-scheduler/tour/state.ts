// A tour carries one operation over the replicas of a cluster. It looks at every replica, decides, sends a few
// commands or runs one roll on one host, and looks again.

import * as z from 'zod';
import { policy } from '../../../shared/contract/cluster.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import { failure } from '../../../shared/contract/fields.ts';
import { replicaReport } from '../../../shared/contract/host-replicas.ts';
import { lineup, seat } from '../../../shared/contract/lineup.ts';
import { operation } from '../../../shared/contract/operation.ts';
import { recordedSpec } from '../../../shared/contract/recorded-spec.ts';
import { findings, leg, outcome } from '../../../shared/contract/report.ts';

const host = z.string();
const hosts = z.array(host);

const of = <Kind extends string, Shape extends z.ZodRawShape>(
  kind: Kind,
  shape: Shape,
): z.ZodObject<{ kind: z.ZodLiteral<Kind> } & Shape> => z.object({ kind: z.literal(kind), ...shape });

/** The roll that the first replica has made, and that the others are to follow. */
const firstRoll = z.object({
  host,
  id: z.string(),
  /** The replica's essence before that roll. */
  before: z.string(),
  isUndoable: z.boolean(),
});
export type FirstRoll = z.infer<typeof firstRoll>;

/** A part of a tour's work. The files in stages/ say what each does. */
export const stage = z.discriminatedUnion('kind', [
  of('hosts', {
    hosts,
    /** It runs although an earlier stage has failed. */
    isOwed: z.boolean().optional(),
    /** What to add to the error if it fails. */
    advice: z.string().optional(),
  }),
  of('tidy', {}),
  of('release', {}),
  /** Without `host`, it stands for one stage for each replica that is behind. */
  of('catchUp', { host: host.optional() }),
  /** With `spec`, that stands in for the operation's file. */
  of('change', {
    spec: clusterSpec.optional(),
    /** One replica runs the file already, so there is work only if the replicas differ. */
    ifMixed: z.boolean().optional(),
  }),
  of('offer', { spec: clusterSpec.optional(), version: z.string().optional() }),
  /** `tried` has the replicas that had nothing to roll back or to finalize. */
  of('lead', { operation, host: host.optional(), legs: z.array(leg).optional(), tried: hosts.optional() }),
  of('follow', {
    first: firstRoll.optional(),
    /** The replicas that roll even if they differ in nothing. */
    owed: hosts,
    /** One entry for each roll that has succeeded. */
    followed: hosts,
    fault: z.object({ host, failure }).optional(),
  }),
  of('undo', { first: firstRoll }),
  of('mark', {}),
  of('store', {
    version: z.string().optional(),
    storeQuota: clusterSpec.shape.storeQuota,
    isChanged: z.boolean(),
  }),
  of('policy', { policy }),
  of('restore', {}),
  of('rebuild', { host }),
  of('stop', {}),
  of('start', {}),
]);
export type Stage = z.infer<typeof stage>;
export type StageOf<Kind extends Stage['kind']> = Extract<Stage, { kind: Kind }>;

/** One command to the slot-placer of `host`. What it needs from earlier answers is filled in when it is sent. */
const errand = z.object({
  verb: z.enum([
    'examine',
    'describe',
    'offer',
    'reach',
    'admit',
    'pack',
    'join',
    'promote',
    'serve',
    'markBehind',
    'leave',
    'expel',
    'follow',
    'renewStore',
    'update',
    'checkBackup',
    'rebuild',
    'create',
    'delete',
    /** No command, but a whole roll on that host. */
    'visit',
  ]),
  host,
  /** The host that the command is about, if that is another. */
  about: host.optional(),
  /** For `reach`: whose seats to try. */
  seats: hosts.optional(),
  keepsFront: z.boolean().optional(),
  /** The tour goes on if it fails. */
  isOptional: z.boolean().optional(),
});
export type Errand = z.infer<typeof errand>;

const replicaAnswer = z.object({ report: replicaReport.optional(), failure: failure.optional() });
export type ReplicaAnswer = z.infer<typeof replicaAnswer>;

export const tour = z.object({
  /** What was asked for. During a visit, the roll's own `operation` is what that one host does. */
  asked: operation,
  /** The host on which the tour began, which is the only replica of a cluster without a lineup. */
  home: host,
  /** The first stage is the one under way. */
  agenda: z.array(stage),
  lineup: lineup.optional(),
  /** What each replica said at the last look. */
  seen: z.record(host, replicaAnswer),
  /** The first errand is the one under way. When none is left, the tour decides again. */
  errands: z.array(errand),
  /** The errands that have ended in this stage, each as its verb and the host that it was about. */
  done: z.array(z.string()),
  /** Whether the replicas have differed at any look. */
  wasMixed: z.boolean().optional(),
  /** The replicas that this tour has entered as `behind`. */
  marked: hosts,

  /** Answers that later errands need. */
  described: z.object({ spec: recordedSpec, id: z.string(), port: z.number() }).optional(),
  seats: z.record(host, seat).optional(),
  parcel: z.string().optional(),
  /** Why each host that was asked cannot restore the backup. */
  unfit: z.record(host, failure).optional(),

  /** Since when nothing has moved forward, in milliseconds since the epoch. */
  stuckSince: z.number().optional(),
  /** Whether the cluster is other than it was when the tour began. */
  hasChanged: z.boolean(),
  /** An order to stop before the next change. */
  halt: z.object({ failure, undoes: z.boolean() }).optional(),
  /** How the tour will end, once something has failed. What is left of the agenda only cleans up. */
  ending: z.object({ outcome, failure }).optional(),

  startedAt: z.string().optional(),
  findings,
  legs: z.array(leg),
  warnings: z.array(z.string()),
});
export type Tour = z.infer<typeof tour>;

export const errandKey = ({ verb, host, about = host }: Pick<Errand, 'verb' | 'host' | 'about'>): string =>
  `${verb} ${about}`;

/** Whether this stage has already run that errand about that host. */
export const did = ({ done }: Tour, verb: Errand['verb'], host: string): boolean =>
  done.includes(errandKey({ verb, host }));

/** Goes on with another agenda. */
export const withAgenda = (tour: Tour, agenda: Stage[]): Tour => ({
  ...tour,
  agenda,
  done: [],
  stuckSince: undefined,
});

export const withWarning = (tour: Tour, ...warnings: string[]): Tour => ({
  ...tour,
  warnings: [...new Set([...tour.warnings, ...warnings])],
});
