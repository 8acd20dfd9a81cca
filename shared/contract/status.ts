import * as z from 'zod';
import { channelHalt } from './channel.ts';
import { slot } from './fields.ts';
import { intent } from './intent.ts';
import { rotation } from './keys.ts';
import { replicaState } from './lineup.ts';
import { nodeGroup } from './nodes.ts';

export const condition = z.object({
  type: z.enum(['Ready', 'Rolling', 'Drifted', 'LeaseStale']).describe('Which condition this is.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z.string().describe('The cause in one word, for programs.'),
  message: z.string().describe('The cause, for people.'),
  lastTransitionTime: z.string().describe('When `status` last changed.'),
});
export type Condition = z.infer<typeof condition>;

export const expiry = z.object({
  expireAt: z.string().optional().describe("When the first of the active slot's certificates expires."),
  authoritiesExpireAt: z.string().optional().describe("When the first of the cluster's CAs expires."),
  warning: z.string().optional().describe('If a CA expires within a year: which CA, and what to do.'),
});
export type Expiry = z.infer<typeof expiry>;

export const slotStatus = z.object({
  name: slot.describe('Which slot this is.'),
  version: z.string().describe('The version that it runs.'),
  ready: z.boolean().describe('Whether its server is ready.'),
  connections: z
    .number()
    .describe(
      "Its open connections. Behind a terminating front these are the requests and streams under way, and on the active slot at least the front's open connections.",
    ),
});
export type SlotStatus = z.infer<typeof slotStatus>;

export const storeStatus = z.object({
  usedBytes: z.number().describe('How much of the quota is in use.'),
  quotaBytes: z.number().describe('How large etcd may grow.'),
  problem: z.string().optional().describe('What is wrong with etcd, such as an alarm.'),
});

export const rewritingStatus = z.object({
  left: z.array(z.string()).describe('The resources that are still to be rewritten.'),
  problem: z.string().optional().describe('Why the last try left some objects as they were.'),
});

export const replicaStatus = z.object({
  host: z.string().describe('Its host.'),
  address: z.string().describe('The address and port of its front.'),
  state: replicaState.describe(
    'Its place in the lineup. Only a `serving` replica runs a server for clients.',
  ),
  ready: z.boolean().optional().describe('Whether its own server serves. It is absent if that is unknown.'),
  version: z.string().optional().describe('The version of its server, if it is to run one.'),
  message: z.string().optional().describe('Its state, in words.'),
  votes: z.boolean().optional().describe("For Baton's own etcd: whether its member is a voter."),
  etcd: z
    .enum(['leader', 'follower', 'learner', 'leaderless', 'down'])
    .optional()
    .describe("For Baton's own etcd: how its member is. A `leaderless` member runs, and is in no quorum."),
  leadsControllers: z.boolean().optional().describe('Whether one of its controllers holds its lease.'),
});
export type ReplicaStatus = z.infer<typeof replicaStatus>;

export const quorumStatus = z.object({
  voters: z.number().describe('How many members of etcd have a vote.'),
  up: z.number().describe('How many of the voters are known to be in the quorum, or to be waiting for one.'),
  spare: z.number().describe('How many more voters may fail. It is negative if the quorum is lost.'),
});
export type QuorumStatus = z.infer<typeof quorumStatus>;

export const clusterStatus = z.object({
  name: z.string().describe("The cluster's name."),
  host: z
    .string()
    .describe('The host that runs it. With several, the one whose slots, members and conditions are shown.'),
  ready: z.boolean().describe('Whether the condition `Ready` is True.'),
  message: z.string().describe("The cluster's state, in words."),
  replicas: z.array(replicaStatus).optional().describe('Each replica, if the cluster has several hosts.'),
  quorum: quorumStatus.optional().describe("The quorum, if Baton's own etcd runs on several hosts."),
  unresponsive: z
    .array(z.string())
    .optional()
    .describe('Each member, relay or terminator that does not answer, in words.'),
  createdAt: z.string().optional().describe('When the cluster first served on this host.'),
  activeSlot: slot.optional().describe('The slot that serves.'),
  version: z.string().optional().describe('The version that serves.'),
  emulates: z.string().optional().describe('The minor that the server emulates, until a finalize.'),
  channel: z.string().optional().describe('The channel that it follows, such as `1.36` or `k3s/1.36`.'),
  channelHalt: channelHalt.optional().describe('If that channel has halted: why.'),
  distribution: z.string().optional().describe("The cluster file's `distribution`."),
  labels: z.record(z.string(), z.string()).optional().describe("The cluster file's `labels`."),
  previousVersion: z.string().optional().describe('The version that a rollback would return to.'),
  certificates: expiry.optional().describe('When the certificates expire.'),
  rotations: z
    .array(rotation)
    .optional()
    .describe('The rotations that are open, each with the stage that it has reached.'),
  backups: z
    .object({
      lastAt: z.string().optional().describe('When the last backup was taken.'),
      problem: z.string().optional().describe('Why the last backup or its copy failed.'),
    })
    .optional()
    .describe('The state of the backups.'),
  backupEvery: z.string().optional().describe('How often a backup is due: a duration, or `never`.'),
  storeName: z.string().optional().describe('The store that serves, in words, such as `etcd v3.6.18`.'),
  formerStores: z
    .array(z.string())
    .optional()
    .describe('The stores that are kept until a finalize, in words.'),
  store: storeStatus.optional().describe("The state of the store, if it is Baton's own etcd."),
  rewriting: rewritingStatus
    .optional()
    .describe('After an upgrade to a new minor: the rewriting of objects in their new storage versions.'),
  port: z.number().optional().describe("The front's port."),
  advertised: z.string().optional().describe('The address and port to which nodes and pods are sent.'),
  formerFronts: z
    .array(
      z.object({
        port: z.number().describe('Its port.'),
        bindAddress: z.string().describe('The address on which it listens.'),
        advertiseAddress: z.string().describe('The address that it advertised.'),
      }),
    )
    .optional()
    .describe('The fronts from before a change of port or address, which serve on until a finalize.'),
  frontBackend: z.string().optional().describe('The address that the front leads to.'),
  leaseStaleInSeconds: z
    .number()
    .optional()
    .describe('How long until the controller lease would be stale, if nothing renewed it.'),
  slots: z.array(slotStatus).optional().describe('Each slot whose server has been started.'),
  conditions: z.array(condition).describe('The four conditions.'),
  members: z
    .array(
      z.object({
        name: z.string().describe("The member's name."),
        slot: slot.optional().describe('Its slot, unless both slots share it.'),
        link: z.string().optional().describe('The link that it listens for.'),
        pid: z.number().describe('Its process id.'),
        unit: z.string().optional().describe('Under systemd: its unit.'),
        invocationId: z.string().optional().describe("Under systemd: the unit's invocation id."),
      }),
    )
    .describe("The cluster's processes."),
  links: z
    .array(
      z.object({
        name: z.string().describe("The link's name."),
        activeSlot: slot.describe("The link's own active slot."),
        ticket: z.string().optional().describe('The ticket with which dumbpipe reaches it.'),
      }),
    )
    .optional()
    .describe("The cluster's links."),
  addonProblems: z
    .array(z.string())
    .optional()
    .describe(
      "Each add-on or manifest that could not be applied, and each node's certificate that was not approved, in words.",
    ),
  nodes: z
    .array(nodeGroup)
    .optional()
    .describe(
      'The versions on the nodes. It is there only if the request has `nodes: true`, and the cluster answers.',
    ),
  wanted: z
    .object({
      generation: z.number().describe('A number that rises each time the wanted spec changes.'),
      version: z.string().describe('The wanted version.'),
      served: z.boolean().describe('Whether the cluster has come to match the wanted spec.'),
    })
    .optional()
    .describe('The wanted spec.'),
  roll: z
    .object({
      id: z.string().describe('Its id.'),
      intent: intent.optional().describe('What it is for, and who asked.'),
      phase: z.string().describe('Its phase.'),
      newSlot: z
        .object({
          name: slot.describe('Which slot that is.'),
          host: z.string().describe('Its host.'),
          version: z.string().optional().describe('The version that it is to run.'),
        })
        .optional()
        .describe('The slot that the roll moves to, once that has been planned.'),
      reason: z.string().optional().describe('Why it waits, or what it is doing.'),
      until: z
        .string()
        .optional()
        .describe('When the next window opens, or when the wait for pods, the pause or the soak ends.'),
      previewKubeconfig: z
        .string()
        .optional()
        .describe('In a pause: the path on the host of a kubeconfig that leads straight to the new slot.'),
      previewHost: z
        .string()
        .optional()
        .describe('In a pause of a cluster with several hosts: the host that has that kubeconfig.'),
    })
    .optional()
    .describe('The operation under way.'),
  queued: z.array(z.string()).optional().describe('The ids of the operations that wait behind it.'),
});
export type ClusterStatus = z.infer<typeof clusterStatus>;

export const serviceInfo = z.object({ name: z.string(), host: z.string(), pid: z.number() });
export type ServiceInfo = z.infer<typeof serviceInfo>;

export const memberLog = z.object({ name: z.string(), slot: slot.optional(), lines: z.array(z.string()) });
export type MemberLog = z.infer<typeof memberLog>;

export const logQuery = z.object({
  member: z.string().optional(),
  slot: slot.optional(),
  lines: z.int().min(1).max(10_000),
});
export type LogQuery = z.infer<typeof logQuery>;
