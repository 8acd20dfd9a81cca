import * as z from 'zod';
import { BatonError } from '../system/errors.ts';
import type { Recreated } from './backup.ts';
import { check } from './check.ts';
import { requestCounts } from './counts.ts';
import { failure, slot } from './fields.ts';

export const outcome = z.enum(['succeeded', 'refused', 'aborted', 'rolledBack', 'failed']);
export type Outcome = z.infer<typeof outcome>;

export const leaseHandover = z.object({
  lease: z.string(),
  from: z.string(),
  to: z.string().optional(),
  seconds: z.number().optional(),
});
export type LeaseHandover = z.infer<typeof leaseHandover>;

export const nodeTransition = z.object({
  node: z.string(),
  from: z.string(),
  to: z.string(),
  at: z.string(),
});
export type NodeTransition = z.infer<typeof nodeTransition>;

/** What a roll learns as it goes. A field for a step that did not happen is absent. */
export const findings = z
  .object({
    from: slot,
    to: slot,
    fromVersion: z.string(),
    toVersion: z.string(),
    digests: z.record(z.string(), z.string()),
    /** The minor that the new slot emulates. */
    emulates: z.string(),
    /** Absent for an upgrade, and for a link's roll. */
    action: z.enum(['rollback', 'finalize', 'restore', 'recover', 'create', 'delete']),
    /** For a cluster file: the generation of the wanted spec that this rolled to. */
    generation: z.number(),
    /** When the file's turn came, the cluster needed no new slot to match it. */
    withoutRoll: z.boolean(),
    /** Of the request that this answers. Another request cannot use its id. */
    requestDigest: z.string(),
    restored: z.string(),
    forced: z.array(check),
    skipped: z.array(z.string()),
    pausedForSeconds: z.number(),
    canary: z.object({ share: z.string(), seconds: z.number(), requests: requestCounts }),
    requests: requestCounts,
    streamsCut: z.number(),
    watchesMoved: z.number(),
    watchesEnded: z.number(),
    answersBroken: z.number(),
    connectionsClosed: z.number(),
    soak: z.object({
      seconds: z.number(),
      samples: z.number(),
      blindSeconds: z.number(),
      evidence: z.array(z.string()),
    }),
    backup: z.string(),
    relet: z.array(z.string()),
    nodes: z.number(),
    idleSeconds: z.number(),
    idleDeferred: z.boolean(),
    startedAt: z.string(),
    greenReadyAt: z.string(),
    persistedAt: z.string(),
    flippedAt: z.string(),
    oldStoppedAt: z.string(),
    startToReadySeconds: z.number(),
    oldStopSeconds: z.number(),
    oldKilled: z.boolean(),
    pauseSeconds: z.number(),
    unparked: z.number(),
    openOnOldAtStop: z.number(),
    drained: z.number(),
    frontBackend: z.string(),
    endpoints: z.array(z.string()),
    endpointsNotAdvertisedPolls: z.number(),
    leases: z.array(leaseHandover),
    nodeReadyTransitions: z.array(nodeTransition),
    blindSeconds: z.number(),
    warnings: z.array(z.string()),
    /** The id of a second roll, which completes a change that one cannot make safely. */
    followedBy: z.string(),
    service: z.string(),
    ticket: z.string(),
    ticketBefore: z.string(),
    oldListener: z.string(),
    newListener: z.string(),
  })
  .partial();
export type Findings = z.infer<typeof findings>;

/** One of the rolls that a request led to. */
export const leg = findings.extend({
  outcome,
  error: z.string().optional(),
  errorCode: z.string().optional(),
  doneAt: z.string(),
});
export type Leg = z.infer<typeof leg>;

/** Loose, so that a client shows what a later release adds. */
export const report = z.looseObject({
  id: z.string(),
  kind: z.string(),
  cluster: z.string(),
  outcome,
  error: z.string().optional(),
  errorCode: z.string().optional(),
  requestedAt: z.string().optional(),
  requestedBy: z.string().optional(),
  reason: z.string().optional(),
  /** With `IdTaken`: the id that the refused request had. */
  takenId: z.string().optional(),
  ...findings.shape,
  legs: z.array(leg).optional(),
  doneAt: z.string(),
});
export type Report = z.infer<typeof report>;

/** Throws the report's error, unless it has succeeded. */
export function requireSuccess(ended: Report): Report {
  if (ended.outcome === 'succeeded') return ended;
  const { code, message } = failure.parse({ code: ended.errorCode, message: ended.error ?? ended.outcome });
  throw new BatonError(code, message);
}

/** What a cluster that was brought up from a backup now serves. */
export function recreatedIn({ toVersion = '', restored, backup }: Report): Recreated {
  return { version: toVersion, restored, backup };
}
