// What Baton can do to a cluster. A request is one flat object on the wire, and becomes one of these at the edge.
import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { BatonError } from '../system/errors.ts';
import { timestamp } from '../system/time.ts';
import { backupSource, recreation } from './backup.ts';
import { clusterSpec } from './cluster-file.ts';
import { rollId } from './fields.ts';
import { keyKind, oldKeyUse } from './keys.ts';
import { login, type Signed } from './login.ts';
import { type RollRequest, rollRequest } from './request.ts';

/** Sorts by time, and is short enough to type. */
export function newRollId(): string {
  return `${timestamp().replace(/[-:]|\..*/g, '')}-${randomBytes(3).toString('hex')}`;
}

const fields = z.object(rollRequest.shape);

/** Who asked for an operation, and why. Its report repeats these. Only `login` is not the request's own word. */
const notes = fields.pick({ id: true, requestedAt: true, requestedBy: true, reason: true });
const origin = notes.extend({ login: login.optional() });
export type Origin = z.infer<typeof origin>;

/** Which programs the new slot runs. What this leaves out stays as it is. */
const target = fields.pick({
  version: true,
  k3s: true,
  kine: true,
  reversible: true,
  acrossMinors: true,
  via: true,
});
export type Target = z.infer<typeof target>;

/** What a roll waits for, and how carefully it proceeds. */
const options = fields.pick({
  repair: true,
  force: true,
  now: true,
  idleBound: true,
  watch: true,
  pause: true,
  pauseBound: true,
  canary: true,
  canaryFor: true,
  soak: true,
  expectVersion: true,
  expiresAt: true,
});
export type Options = z.infer<typeof options>;

/** One generation of a cluster's wanted spec. */
export const wantedFile = z.object({ spec: clusterSpec, generation: z.int(), allowDowngrade: z.boolean() });
export type WantedFile = z.infer<typeof wantedFile>;

const upgrade = origin.extend({
  kind: z.literal('upgrade'),
  options,
  target,
  /** Without a file, the settings stay as they are. */
  file: wantedFile.optional(),
});
/** With `undoes`, it may undo only the host's roll of that id. */
const rollback = origin.extend({ kind: z.literal('rollback'), options, undoes: rollId.optional() });
const finalize = origin.extend({ kind: z.literal('finalize'), options });
/** The host's record says which stage of the rotation comes next. `elsewhere` is what the other replicas report. */
const rotate = origin.extend({
  kind: z.literal('rotate'),
  options,
  of: keyKind,
  finish: z.boolean(),
  elsewhere: z.array(oldKeyUse).optional(),
});

export const rotationRequest = z.strictObject({
  ...notes.shape,
  ...options.pick({ force: true, now: true, idleBound: true, watch: true }).shape,
  of: keyKind.describe('Which keys to replace.'),
  finish: z.boolean().optional().describe('Drops the old key.'),
});

export function rotationFor(request: Signed<z.infer<typeof rotationRequest>>): OperationOf<'rotate'> {
  const { of, finish = false } = request;
  return { ...originOf(request), kind: 'rotate', options: options.parse(request), of, finish };
}

/** What follows a restore whose data is encrypted with a key that has been retired since. */
export function rekeyingAfter({ id, login, requestedBy }: Origin, sequel: string): OperationOf<'rotate'> {
  const asker = { id: sequel, login, requestedBy, reason: `completes restore ${id}` };
  return rotationFor({ ...asker, of: 'encryption', finish: true, now: true, force: true, watch: '0s' });
}

/** Brings one replica to the versions, settings and keys of another, which has packed them. It takes no backup. */
const match = origin.extend({ kind: z.literal('match'), options, parcel: z.string() });

/** The operations that start the cluster's other slot and switch to it. */
export const slotChange = z.discriminatedUnion('kind', [upgrade, rollback, finalize, rotate, match]);
export type SlotChange = z.infer<typeof slotChange>;

/** With `fleet`, it is a cluster's turn in that fleet roll of files, and starts only if nothing has taken the turn's place. */
const turn = origin.extend({ fleet: z.string().optional() });

export const operation = z.discriminatedUnion('kind', [
  ...slotChange.options,
  origin.extend({
    kind: z.literal('link'),
    options,
    ...fields.pick({ service: true, dumbpipe: true }).shape,
  }),
  /** Replaces the data of a cluster that runs. */
  origin.extend({ kind: z.literal('restore'), source: backupSource }),
  /** Brings up a cluster that does not run from a backup. `formerHost` had it before. */
  origin.extend({ kind: z.literal('recreate'), source: recreation, formerHost: z.string().optional() }),
  /** Also starts a cluster that was deleted and kept. For a repair, that start need not work. */
  turn.extend({ kind: z.literal('create'), spec: clusterSpec, repair: z.boolean() }),
  /** Brings back the replicas that have missed a change. */
  origin.extend({ kind: z.literal('catchUp'), options }),
  /** Makes one replica's data the whole cluster, after etcd has lost its quorum. */
  origin.extend({ kind: z.literal('rebuild'), from: z.string() }),
  turn.extend({ kind: z.literal('delete'), purge: z.boolean(), incarnation: z.string() }),
]);
export type Operation = z.infer<typeof operation>;
export type OperationOf<Kind extends Operation['kind']> = Extract<Operation, { kind: Kind }>;

export const optionsOf = (of: Operation): Options => ('options' in of ? of.options : {});
export const targetOf = (of: Operation): Target => (of.kind === 'upgrade' ? of.target : {});

export const fileOf = (of: Operation): WantedFile | undefined =>
  of.kind === 'upgrade' ? of.file : undefined;

export function originOf({ id, login, requestedAt, requestedBy, reason }: Origin): Origin {
  return { id, login, requestedAt, requestedBy, reason };
}

/** Whether it starts or stops a whole cluster. The others need a cluster that runs, and claim it first. */
export function isLifeCycle(of: Operation): of is OperationOf<'create' | 'recreate' | 'delete'> {
  return of.kind === 'create' || of.kind === 'recreate' || of.kind === 'delete';
}

export function isSlotChange(of: Operation): of is SlotChange {
  return slotChange.options.some(({ shape }) => shape.kind.value === of.kind);
}

/** Whether it goes ahead of the queue, and waits neither for a window nor for the old slot to answer. */
export function isUrgent(of: Operation): boolean {
  return !('options' in of) || of.kind === 'rollback' || of.options.repair === true;
}

export const heedsWindows = (of: Operation): boolean => !optionsOf(of).now && !isUrgent(of);

/** Why a request's fields cannot go together, if they cannot. */
function conflictIn(request: RollRequest): string | undefined {
  const given = (...names: (keyof RollRequest)[]): string | undefined => names.find((name) => request[name]);
  const targetField = given(...target.keyof().options);
  const forCluster = targetField ?? given('expectVersion', 'pause', 'canary', 'soak', 'rollback', 'finalize');
  const [ownTarget, route] = [given('rollback', 'finalize'), given('acrossMinors', 'via')];
  const rival = targetField ?? (request.rollback && given('finalize'));
  const isLink = request.kind === 'link';
  const rules: [unknown, string][] = [
    [!isLink && request.service !== undefined, 'service names a link, so it needs kind "link"'],
    [!isLink && request.dumbpipe, 'dumbpipe: only a roll of kind "link" replaces it'],
    [isLink && forCluster, `${forCluster} is for a roll of kind "cluster"`],
    [ownTarget && rival, `${ownTarget} chooses its own target, so it takes no ${rival}`],
    [request.rollback && request.soak, 'a rollback takes no soak, since it has nothing to return to'],
    [route && (!request.version || request.k3s), `${route} needs a version, and no path of a k3s`],
    [request.canaryFor && !request.canary, 'canaryFor needs canary'],
    [
      request.canary && given('repair', 'rollback'),
      'a repair or a rollback takes no canary, since it cannot count on the old slot',
    ],
    [request.pauseBound && !request.pause, 'pauseBound needs pause'],
  ];
  return rules.find(([broken]) => broken)?.[1];
}

/** The operation that a request asks for. It throws `BadRequest` if the request's fields contradict each other. */
export function operationFor(request: Signed<RollRequest>): SlotChange | OperationOf<'link'> {
  const conflict = conflictIn(request);
  if (conflict) throw new BatonError('BadRequest', conflict);
  const common = { ...origin.parse(request), options: options.parse(request) };
  if (request.kind === 'link')
    return { ...common, kind: 'link', service: request.service, dumbpipe: request.dumbpipe };
  if (request.rollback) return { ...common, kind: 'rollback' };
  if (request.finalize) return { ...common, kind: 'finalize' };
  return { ...common, kind: 'upgrade', target: target.parse(request) };
}

export function slotChangeFor(request: Omit<RollRequest, 'kind'>): SlotChange {
  return slotChange.parse(operationFor({ ...request, kind: 'cluster' }));
}

/** The restore of a cluster that runs, which stays where it is. */
export function restoreInPlace(
  asker: Origin,
  cluster: string,
  { backup, keyFile, force, ...relocation }: z.infer<typeof backupSource>,
): OperationOf<'restore'> {
  const [misplaced] = Object.entries(relocation).find(([, value]) => value !== undefined) ?? [];
  if (misplaced)
    throw new BatonError(
      'BadRequest',
      `${misplaced} is for a cluster that does not run, and ${cluster} does`,
    );
  return { ...asker, reason: 'baton restore', kind: 'restore', source: { backup, keyFile, force } };
}
