import * as z from 'zod';
import { channelHalt } from '../../../shared/contract/channel.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { decided } from '../../../shared/contract/login.ts';
import { rollRequest } from '../../../shared/contract/request.ts';

const channelRoll = z.object({
  cluster: z.string(),
  host: z.string(),
  request: rollRequest.required({ version: true }),
  isCanary: z.boolean(),
  /** The channel has halted since this roll was chosen, so it is called off unless it has started. */
  withdrawn: z.boolean().optional(),
});
export type ChannelRoll = z.infer<typeof channelRoll>;

export const channelState = z.object({
  /** Those that have been chosen, and have no report yet. */
  rolls: z.array(channelRoll).default([]),
  /** The patches that a canary has passed since the last halt. */
  proven: z.array(z.string()).default([]),
  halt: channelHalt.optional(),
  /** The cluster that caused the last halt. It goes last, so that a fault of its own holds up no other. */
  suspect: z.string().optional(),
  /** Each `CLUSTER VERSION` that has caused a halt, and must not cause another after the resume. */
  setbacks: z.array(z.string()).default([]),
  /** The clusters whose last roll did not start in time, as when a window closes during the wait for pods. */
  overdue: z.array(z.string()).default([]),
  decisions: z.array(decided).default([]),
});
export type Channel = z.infer<typeof channelState>;

export const newChannel = (): Channel => channelState.parse({});

/** A running cluster that has a channel, as it was at one look. */
export interface Follower {
  host: string;
  spec: ClusterSpec;
  /** By its host's list. */
  newest?: string;
  emulates?: string;
  wentBackFrom?: string[];
  /** The roll or the fleet roll that it is in, in words. */
  busyWith?: string;
  /** Whether a rollback, a repair or a restore is in its queue. */
  isBeingMended?: boolean;
}
