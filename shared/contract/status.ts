import * as z from 'zod';
import { slot } from './fields.ts';

export const condition = z.object({
  type: z.enum(['Ready', 'Rolling', 'Drifted', 'LeaseStale']),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: z.string(),
});
export type Condition = z.infer<typeof condition>;

/** The first of a slot's certificates to expire, and the first of the cluster's CAs. */
export const expiry = z.object({
  expireAt: z.string().optional(),
  authoritiesExpireAt: z.string().optional(),
});
export type Expiry = z.infer<typeof expiry>;

/**
 * A slot whose server has been started. Behind a terminating front, `connections` are the requests and streams
 * under way, and on the active slot at least the front's open connections.
 */
export const slotStatus = z.object({
  name: slot,
  version: z.string(),
  ready: z.boolean(),
  connections: z.number(),
});
export type SlotStatus = z.infer<typeof slotStatus>;

/** Baton's own etcd. */
export const storeStatus = z.object({
  usedBytes: z.number(),
  quotaBytes: z.number(),
  problem: z.string().optional(),
});

export const clusterStatus = z.object({
  name: z.string(),
  host: z.string(),
  ready: z.boolean(),
  message: z.string(),
  /** Each member, relay or terminator that does not answer, in words. */
  unresponsive: z.array(z.string()).optional(),
  /** When it first served on its host. */
  createdAt: z.string().optional(),
  activeSlot: slot.optional(),
  version: z.string().optional(),
  emulates: z.string().optional(),
  /** What a rollback would return to. */
  previousVersion: z.string().optional(),
  certificates: expiry.optional(),
  backups: z.object({ lastAt: z.string().optional(), problem: z.string().optional() }).optional(),
  store: storeStatus.optional(),
  port: z.number().optional(),
  frontBackend: z.string().optional(),
  /** How long until the controller lease would be stale, if nothing renewed it. */
  leaseStaleInSeconds: z.number().optional(),
  slots: z.array(slotStatus).optional(),
  conditions: z.array(condition),
  members: z.array(
    z.object({
      name: z.string(),
      slot: slot.optional(),
      link: z.string().optional(),
      pid: z.number(),
      /** Under systemd. */
      unit: z.string().optional(),
      invocationId: z.string().optional(),
    }),
  ),
  links: z.array(z.object({ name: z.string(), activeSlot: slot, ticket: z.string().optional() })).optional(),
  /** The wanted spec's generation and version, and whether the cluster has come to match it. */
  wanted: z.object({ generation: z.number(), version: z.string(), served: z.boolean() }).optional(),
  /** The roll under way, and the ids of those behind it. */
  roll: z
    .object({
      id: z.string(),
      phase: z.string(),
      reason: z.string().optional(),
      until: z.string().optional(),
      previewKubeconfig: z.string().optional(),
    })
    .optional(),
  queued: z.array(z.string()).optional(),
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
