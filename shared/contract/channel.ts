// A channel is one minor of one distribution. The clusters that follow it take its new patches by themselves.

import * as z from 'zod';
import type { ClusterSpec } from './cluster.ts';
import { text } from './fields.ts';
import { decided } from './login.ts';
import { compareVersions, isMinor, minorOf, tryParseMinor } from './version.ts';

/** `1.36` for Kubernetes, and `k3s/1.36` for k3s. */
export const channelName = text('a channel such as 1.36 or k3s/1.36', (value) =>
  isMinor(value.replace(/^k3s\//, '')),
).overwrite((value) => value.replace(/[^/]*$/, (rest) => tryParseMinor(rest) ?? rest));

export function channelOf({
  distribution,
  channel,
}: Pick<ClusterSpec, 'distribution' | 'channel'>): string | undefined {
  return channel && (distribution === 'k3s' ? `k3s/${channel}` : channel);
}

/** The version that a file asks of a cluster which runs `running`. With a channel, an older patch keeps the newer. */
export function versionFor(
  { channel, version }: Pick<ClusterSpec, 'channel' | 'version'>,
  running: string,
): string {
  const isFollowing = [version, running].every((each) => minorOf(each) === channel);
  return isFollowing && compareVersions(version, running) < 0 ? running : version;
}

export const channelHalt = z.object({
  at: z.string().describe('When the channel halted.'),
  reason: z.string().describe('Why it halted, in words.'),
  cluster: z.string().optional().describe('The cluster that failed, or that went back from the patch.'),
  roll: z.string().optional().describe("The id of that cluster's roll and report."),
});
export type ChannelHalt = z.infer<typeof channelHalt>;

export const followerStatus = z.object({
  cluster: z.string().describe("The cluster's name."),
  version: z.string().describe('The version that it runs.'),
  newest: z.string().optional().describe("The channel's newest patch, by its host's list."),
  state: z
    .enum(['current', 'waiting', 'rolling', 'held'])
    .describe(
      '`current`: it has the newest patch. `waiting`: it will take that patch by itself. `rolling`: it is taking it. `held`: it takes none until you act, or a newer patch comes.',
    ),
  reason: z.string().optional().describe('What it waits for, why it is held, or the id of its roll.'),
});
export type FollowerStatus = z.infer<typeof followerStatus>;

export const channelStatus = z.object({
  name: z.string().describe("The channel's name, such as `1.36` or `k3s/1.36`."),
  halt: channelHalt
    .optional()
    .describe('If the channel has halted: why. It starts no roll until it is resumed.'),
  clusters: z.array(followerStatus).describe('The clusters that follow it, on the hosts that answer.'),
  decisions: z.array(decided).describe('The last orders to halt or resume it, oldest first.'),
  warnings: z.array(z.string()).describe('Each list of versions that is old or missing, in words.'),
});
export type ChannelStatus = z.infer<typeof channelStatus>;
