// A channel, as a pure function of its state and of what was seen of its clusters.

import type { ChannelHalt } from '../../../shared/contract/channel.ts';
import { channelOf } from '../../../shared/contract/channel.ts';
import { durationMs, formatDuration } from '../../../shared/contract/duration.ts';
import type { Decided } from '../../../shared/contract/login.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { World } from '../operations/step.ts';
import { standingIn } from './standing.ts';
import type { Channel, ChannelRoll, Follower } from './state.ts';

const longestReason = 400;
const kept = { proven: 10, setbacks: 1000, decisions: 10 };
/** A roll that has not started by then gives up its place, so that none waits in a queue for the next window. */
const startWithinMs = 3.6e6;
const followerSoakMs = 60_000;
/** The cluster has changed or gone since the look, which says nothing about the patch. */
const overtaken = ['UnexpectedVersion', 'UnknownCluster', 'ClusterDeleted', 'Moved'];

type Ending = Pick<Report, 'outcome' | 'error' | 'errorCode' | 'soak' | 'decisions'>;

export interface Look {
  followers: Follower[];
  /** By `CLUSTER ID`. */
  reports: Map<string, Ending>;
  /** For the rolls that this look starts. An id need only be unique within its cluster. */
  id: string;
}

const including = (list: string[], item: string): string[] => [...new Set([...list, item])];
const without = (list: string[], item: string): string[] => list.filter((each) => each !== item);

/** The first cause stands. After a resume, a canary goes first again. */
function halted(channel: Channel, halt: ChannelHalt): Channel {
  if (channel.halt) return channel;
  return {
    ...channel,
    halt: { ...halt, reason: halt.reason.slice(0, longestReason) },
    suspect: halt.cluster,
    proven: [],
    rolls: channel.rolls.map((roll) => ({ ...roll, withdrawn: true })),
  };
}

function setBack(channel: Channel, version: string, halt: ChannelHalt): Channel {
  const setbacks = including(channel.setbacks, `${halt.cluster} ${version}`).slice(-kept.setbacks);
  return halted({ ...channel, setbacks }, halt);
}

/** A roll also succeeds if its host dies in the soak, or a repair cuts the soak short. Only a promote excuses a short soak. */
function wasWatched({ request }: ChannelRoll, { soak, decisions = [] }: Ending): boolean {
  const { seconds = 0, blindSeconds = 0 } = soak ?? {};
  const isPromoted = decisions.some(({ verb }) => verb === 'promote') && blindSeconds === 0;
  return isPromoted || 1000 * (seconds - blindSeconds) >= durationMs(request.soak ?? '0s') / 2;
}

function afterRoll(before: Channel, roll: ChannelRoll, { reports }: Look, now: number): Channel {
  const {
    cluster,
    request: { id, version },
  } = roll;
  const report = reports.get(`${cluster} ${id}`);
  if (!report) return before;
  const { outcome, error, errorCode = '' } = report;
  const channel = {
    ...before,
    rolls: before.rolls.filter((each) => each.cluster !== cluster),
    overdue: without(before.overdue, cluster),
  };
  if (outcome === 'succeeded') {
    const proves = roll.isCanary && !roll.withdrawn && !channel.halt;
    if (proves && !wasWatched(roll, report)) {
      const reason = `the canary ${cluster} runs ${version}, but was watched for less than half of its soak`;
      return halted(channel, { at: timestamp(now), reason, cluster, roll: id });
    }
    const proven = proves ? including(channel.proven, version).slice(-kept.proven) : channel.proven;
    return { ...channel, proven, setbacks: without(channel.setbacks, `${cluster} ${version}`) };
  }
  if (outcome === 'refused') {
    if (errorCode === 'Expired') return { ...channel, overdue: including(channel.overdue, cluster) };
    if (overtaken.includes(errorCode) || (errorCode === 'Cancelled' && roll.withdrawn)) return channel;
  }
  const reason = `the roll of ${cluster} to ${version} ended as ${outcome}: ${error}`;
  return setBack(channel, version, { at: timestamp(now), reason, cluster, roll: id });
}

/** Whoever takes one cluster back from a patch would not want the others to get it unasked. */
function afterGoingBack(
  channel: Channel,
  { spec: { name, version }, newest, wentBackFrom }: Follower,
  now: number,
): Channel {
  if (!newest || !wentBackFrom?.includes(newest) || compareVersions(version, newest) >= 0) return channel;
  // If the channel's own roll has taken it back, that roll's report will say why.
  const isKnown =
    channel.setbacks.includes(`${name} ${newest}`) || channel.rolls.some(({ cluster }) => cluster === name);
  if (isKnown) return channel;
  return setBack(channel, newest, {
    at: timestamp(now),
    reason: `${name} went back from ${newest} to ${version}`,
    cluster: name,
  });
}

function rollFor(
  channel: Channel,
  { host, spec }: Follower,
  version: string,
  id: string,
  { now, bounds }: World,
): ChannelRoll {
  const isCanary = !channel.proven.includes(version);
  const request = {
    id,
    kind: 'cluster',
    version,
    // Another roll may move the cluster first, and this would then be a step back.
    expectVersion: spec.version,
    expiresAt: timestamp(now + startWithinMs),
    soak: formatDuration(isCanary ? bounds.channelSoak : Math.min(bounds.channelSoak, followerSoakMs)),
    // With a window that is shorter than the wait for pods, the roll might otherwise never start.
    ...(channel.overdue.includes(spec.name) && { idleBound: '0s' }),
    requestedAt: timestamp(now),
    requestedBy: 'baton',
    reason: `channel ${channelOf(spec)}${isCanary ? ', as its canary' : ''}`,
  } as const;
  return { cluster: spec.name, host, request, isCanary };
}

export function advanceChannel(before: Channel, look: Look, world: World): Channel {
  const { followers, id } = look;
  const { now } = world;
  let channel = before.rolls.reduce((state, roll) => afterRoll(state, roll, look, now), before);
  channel = followers.reduce((state, follower) => afterGoingBack(state, follower, now), channel);

  const rank = ({ spec }: Follower): number => Number(spec.name === channel.suspect);
  for (const follower of followers.toSorted((a, b) => rank(a) - rank(b))) {
    if (!follower.newest || standingIn(channel, follower, followers, now)) continue;
    channel = {
      ...channel,
      rolls: [...channel.rolls, rollFor(channel, follower, follower.newest, id, world)],
    };
  }
  return channel;
}

/** Undefined if the channel is already as the order would leave it. */
export function steerChannelBy(
  channel: Channel,
  order: Decided,
  why: string | undefined,
): Channel | undefined {
  if ((order.verb === 'halt') === (channel.halt !== undefined)) return undefined;
  const noted = { ...channel, decisions: [...channel.decisions, order].slice(-kept.decisions) };
  if (order.verb !== 'halt') return { ...noted, halt: undefined };
  const reason = `${order.login ?? order.requestedBy ?? 'an operator'} halted it${why ? `: ${why}` : ''}`;
  return halted(noted, { at: order.at, reason });
}
