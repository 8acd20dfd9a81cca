import * as z from 'zod';
import { BatonError } from '../system/errors.ts';
import type { Recreated } from './backup.ts';
import { check } from './check.ts';
import { requestCounts } from './counts.ts';
import { failure, slot } from './fields.ts';
import { aim } from './intent.ts';
import { rotation, withdrawn } from './keys.ts';
import { authorship } from './login.ts';

export const outcome = z.enum(['succeeded', 'refused', 'aborted', 'rolledBack', 'failed']);
export type Outcome = z.infer<typeof outcome>;

export const leaseHandover = z.object({
  lease: z.string().describe("The lease's name."),
  from: z.string().describe('Who held it before the roll.'),
  to: z.string().optional().describe('Who holds it now. It is absent if the lease did not move.'),
  seconds: z.number().optional().describe('How long after the old holder stopped the new holder took over.'),
});
export type LeaseHandover = z.infer<typeof leaseHandover>;

export const nodeTransition = z.object({
  node: z.string().describe("The node's name."),
  from: z.string().describe("The condition's status before the change."),
  to: z.string().describe("The condition's status after the change."),
  at: z.string().describe('When it changed.'),
});
export type NodeTransition = z.infer<typeof nodeTransition>;

/** What a roll learns as it goes. A field for a step that did not happen is absent. */
export const findings = z
  .object({
    from: slot.describe('The slot that served before.'),
    to: slot.describe('The slot that the roll moves to.'),
    fromVersion: z.string().describe("The old slot's version, as its programs report it."),
    toVersion: z
      .string()
      .describe(
        "The new slot's version, as its programs report it. If a roll across minors ends early, this is the version that it reached.",
      ),
    digests: z
      .record(z.string(), z.string())
      .describe('The SHA-256 of each program of the new slot, by name.'),
    emulates: z.string().describe('The minor that the new slot emulates.'),
    advertised: z
      .string()
      .describe("In a roll that changes the front's port or addresses: what the new front advertises."),
    action: z
      .enum([
        'rollback',
        'finalize',
        'restore',
        'recover',
        'create',
        'delete',
        'rotate',
        'revoke',
        'catchUp',
        'rebuild',
      ])
      .describe("What the operation was. It is absent for an upgrade and for a link's roll."),
    generation: z
      .number()
      .describe("For a cluster file's roll: the generation of the wanted spec that it rolls to."),
    withoutRoll: z
      .boolean()
      .describe("True if, when the file's turn came, the cluster needed no new slot to match it."),
    hosts: z
      .array(z.string())
      .describe('For an operation over several hosts: those that have a replica at the end.'),
    formerHosts: z
      .array(z.string())
      .describe('The hosts that have only a front left, which forwards until a finalize.'),
    rebuilt: z
      .object({
        revision: z.number().describe('The last revision that the survivor had. Later writes are lost.'),
        lastWriteAt: z
          .string()
          .optional()
          .describe("The last time that the survivor's data shows a controller at work."),
        dropped: z.array(z.string()).describe('The hosts that have lost their replicas.'),
      })
      .describe('For a rebuild: what was kept, and what was given up.'),
    requestDigest: z
      .string()
      .describe('A digest of the request. It is equal for two requests that count as the same.'),
    bridged: z
      .boolean()
      .describe(
        'True for the first roll of a change of store, which only puts a bridge between the server and its store.',
      ),
    fromStore: z.string().describe('If the data has moved: the store that had it before.'),
    toStore: z.string().describe('If the data has moved: the store that has it now.'),
    storeHeldSeconds: z.number().describe("How long the server's calls to its store were held for that."),
    restored: z.string().describe('The backup that was restored.'),
    rotation: rotation.describe('For a rotation: the stage that the roll leads to.'),
    reencrypted: z.number().describe('How many objects were rewritten with the new encryption key.'),
    withdrawn: withdrawn.describe(
      'The credentials or keys that were ended, and that no restore brings back.',
    ),
    forced: z.array(check).describe('The checks that objected, and that `force` passed.'),
    skipped: z
      .array(z.string())
      .describe('The waits that were skipped by `now` or by a promote: `window` and `idleWait`.'),
    pausedForSeconds: z.number().describe('How long the roll was paused.'),
    canary: z
      .object({
        share: z.string().describe('The share of new requests that went to the new slot.'),
        seconds: z.number().describe('How long the canary lasted.'),
        requests: requestCounts.describe(
          'The number of answers in the canary, by slot and then by HTTP status.',
        ),
      })
      .describe('What happened in the canary.'),
    requests: requestCounts.describe(
      'With a terminating front: the number of answers in the whole roll and its soak, by slot and then by HTTP status.',
    ),
    streamsCut: z
      .number()
      .describe(
        'With a terminating front: how many streams, such as `exec`, were still open at the `streams` bound and were cut.',
      ),
    watchesMoved: z
      .number()
      .describe('With a terminating front: how many open watches moved to the new slot.'),
    watchesEnded: z
      .number()
      .describe('With a terminating front: how many open watches ended instead of moving.'),
    answersBroken: z
      .number()
      .describe('With a terminating front: how many answers a server began and broke off.'),
    connectionsClosed: z
      .number()
      .describe(
        'With a pass-through front: how many client connections ended with the old server, each with its watches and streams.',
      ),
    soak: z
      .object({
        seconds: z.number().describe('How long the soak lasted.'),
        samples: z.number().describe('How many times Baton looked at the new slot.'),
        blindSeconds: z
          .number()
          .describe('For how long Baton could not look. That time is no evidence against the slot.'),
        evidence: z.array(z.string()).describe('What showed that the new slot had gone bad.'),
      })
      .describe('What happened in the soak.'),
    backup: z
      .string()
      .describe(
        'The directory on the host that holds the state from before a change of minor, a change of store or a restore.',
      ),
    relet: z
      .array(z.string())
      .describe(
        'The ports that something else had taken and that Baton replaced, each as `purpose old -> new`.',
      ),
    nodes: z.number().describe('How many nodes the cluster had.'),
    idleSeconds: z.number().describe('How long the roll waited for working pods.'),
    idleDeferred: z.boolean().describe('True if pods were still working when that wait reached its bound.'),
    startedAt: z.string().describe('When the operation left the queue.'),
    greenReadyAt: z.string().describe('When the new slot was proven.'),
    persistedAt: z.string().describe("When the host's record was written, which commits the roll."),
    flippedAt: z.string().describe('When the front switched to the new slot.'),
    oldStoppedAt: z.string().describe('When the old server was gone.'),
    startToReadySeconds: z.number().describe('The time from `startedAt` to `greenReadyAt`.'),
    oldStopSeconds: z.number().describe('How long the old server took to stop.'),
    oldKilled: z.boolean().describe('True if the old server had to be killed.'),
    pauseSeconds: z
      .number()
      .describe("With a pass-through front: how long the old slot's clients were held."),
    unparked: z
      .number()
      .describe('With a pass-through front: how many busy connections could not be protected.'),
    openOnOldAtStop: z
      .number()
      .describe('How many connections were left on the old server after it had stopped.'),
    drained: z.number().describe('How many connections to the old server the front had to close.'),
    frontBackend: z.string().describe('The address that the front leads to at the end.'),
    endpoints: z.array(z.string()).describe('The contents of the `kubernetes` EndpointSlice at the end.'),
    endpointsNotAdvertisedPolls: z
      .number()
      .describe('How often that EndpointSlice was seen to hold anything but the front.'),
    leases: z.array(leaseHandover).describe('What became of each lease in `kube-system` that had a holder.'),
    nodeReadyTransitions: z.array(nodeTransition).describe("Each change of a node's Ready condition."),
    blindSeconds: z
      .number()
      .describe(
        'For how long the cluster could not be watched. The endpoint, the leases and the nodes are unknown for that time.',
      ),
    warnings: z
      .array(z.string())
      .describe(
        'What was out of order and did not stop the roll. A warning that begins with `handover:` means that clients may have noticed the roll.',
      ),
    followedBy: z
      .string()
      .describe(
        'The id of a further roll. It completes a change of encryption that one roll or a restore cannot make safely, or removes the bridge after a change of store has failed.',
      ),
    service: z.string().describe("For a link's roll: the link's name."),
    ticket: z.string().describe("For a link's roll: the new ticket."),
    ticketBefore: z.string().describe("For a link's roll: the old ticket."),
    oldListener: z.string().describe("For a link's roll: the old listener's UDP address."),
    newListener: z.string().describe("For a link's roll: the new listener's UDP address."),
  })
  .partial();
export type Findings = z.infer<typeof findings>;

/** One of the rolls that a request led to. */
export const leg = findings.extend({
  host: z.string().optional().describe('For a cluster with several hosts: the host on which this roll ran.'),
  outcome: outcome.describe('How this roll ended.'),
  error: z.string().optional().describe('Why this roll did not succeed.'),
  errorCode: z.string().optional().describe('The code of that error.'),
  doneAt: z.string().describe('When this roll ended.'),
});
export type Leg = z.infer<typeof leg>;

/** Loose, so that a client shows what a later release adds. */
export const report = z.looseObject({
  id: z.string().describe("The operation's id."),
  kind: z
    .string()
    .describe(
      "`link` for a link's roll, and otherwise `cluster`. The refusal of a bad request repeats the request's kind, or has `unknown`.",
    ),
  cluster: z.string().describe("The cluster's name."),
  outcome: outcome.describe('How the operation ended, which tells you what serves now.'),
  error: z
    .string()
    .optional()
    .describe(
      'Why it did not succeed. With `failed`, this also says what is serving, or that this is unknown, and what to run next.',
    ),
  errorCode: z.string().optional().describe('The code of that error.'),
  requestedAt: z.string().optional().describe('When the request was made, copied from the request.'),
  ...authorship.shape,
  asked: aim.optional().describe('If it did not succeed: what it was to roll to.'),
  takenId: z.string().optional().describe('With `IdTaken`: the id that the refused request had.'),
  ...findings.shape,
  legs: z.array(leg).optional().describe('If the request led to several rolls: the fields of each roll.'),
  doneAt: z.string().describe('When the operation ended.'),
});
export type Report = z.infer<typeof report>;

/** Throws the report's error, unless it has succeeded. */
export function requireSuccess(ended: Report): Report {
  if (ended.outcome === 'succeeded') return ended;
  const { code, message } = failure.parse({ code: ended.errorCode, message: ended.error ?? ended.outcome });
  throw new BatonError(code, message);
}

/** What a cluster that was brought up from a backup now serves. */
export function recreatedIn({ toVersion = '', restored, backup, followedBy, warnings }: Report): Recreated {
  return { version: toVersion, restored, backup, followedBy, warnings };
}
