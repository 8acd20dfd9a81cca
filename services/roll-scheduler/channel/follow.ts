// Drives the channels. It takes no lock: every write is a compare-and-set, and every action can be made twice.

import type { Entry } from '../../../shared/bus/bucket.ts';
import { lastStored } from '../../../shared/bus/streams.ts';
import { ownLogin } from '../../../shared/contract/login.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import { report } from '../../../shared/contract/report.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import { hasCode } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { decide } from '../api/decide.ts';
import { censuses } from '../hosts/census.ts';
import { beforeStart } from '../operations/steer.ts';
import { enqueueRequest } from '../queue/queue.ts';
import type { Scheduler } from '../storage.ts';
import { worldOf } from '../storage.ts';
import { findFollowers } from './followers.ts';
import type { Look } from './machine.ts';
import { advanceChannel } from './machine.ts';
import type { Channel, ChannelRoll } from './state.ts';
import { newChannel } from './state.ts';

const longestPauseMs = 60_000;
const tickMs = 1000;

export async function storedChannels({ channels }: Scheduler): Promise<Map<string, Entry<Channel>>> {
  const names = await channels.keys();
  return new Map(await Promise.all(names.map(async (name) => [name, await channels.get(name)] as const)));
}

async function reportsOf({ bus }: Scheduler, rolls: ChannelRoll[]): Promise<Look['reports']> {
  const reports: Look['reports'] = new Map();
  for (const {
    cluster,
    request: { id },
  } of rolls) {
    const stored = await lastStored(bus, streams.reports, subjects.report(cluster, id));
    if (stored) reports.set(`${cluster} ${id}`, report.parse(stored));
  }
  return reports;
}

/** Sees to it that a roll is queued. One that was withdrawn is queued too, so that it always ends in a report. */
async function carryOut(
  scheduler: Scheduler,
  { cluster, host, request, withdrawn }: ChannelRoll,
): Promise<void> {
  try {
    await enqueueRequest(scheduler, { cluster, host, request: { ...request, login: ownLogin } });
    if (withdrawn)
      await decide(
        scheduler,
        'abort',
        { cluster, id: request.id, requestedBy: 'baton', login: ownLogin },
        beforeStart,
      );
  } catch (error) {
    if (!hasCode(error, 'Busy', 'WrongPhase', 'UnknownRoll', 'UnknownCluster', 'IdTaken')) throw error;
  }
}

/** Takes each channel one step on. Returns the rolls that are under way, or undefined with neither rolls nor followers. */
async function lookAtChannels(scheduler: Scheduler): Promise<ChannelRoll[] | undefined> {
  // In this order, so that the clusters are seen as the reports have left them, and a look that is stale cannot write.
  const stored = await storedChannels(scheduler);
  const reports = await reportsOf(
    scheduler,
    [...stored.values()].flatMap(({ value }) => value?.rolls ?? []),
  );
  const found = await findFollowers(scheduler);

  const underWay: ChannelRoll[] = [];
  for (const name of new Set([...stored.keys(), ...found.keys()])) {
    const { value: before = newChannel(), revision = 0 } = stored.get(name) ?? {};
    const look = { followers: found.get(name)?.followers ?? [], reports, id: `patch-${newRollId()}` };
    const next = advanceChannel(before, look, worldOf(scheduler));
    const isNew = revision === 0 || canonicalJson(next) !== canonicalJson(before);
    if (isNew && !(await scheduler.channels.swap(name, revision, next))) continue;
    if (next.halt && !before.halt)
      scheduler.log.error({ channel: name }, `the channel has halted: ${next.halt.reason}`);
    for (const roll of next.rolls) await carryOut(scheduler, roll);
    underWay.push(...next.rolls);
  }
  return underWay.length > 0 || found.size > 0 ? underWay : undefined;
}

const pauseOf = ({ config }: Scheduler): number =>
  Math.max(tickMs, Math.min(longestPauseMs, config.bounds.channelCheck));

/** While no cluster follows a channel, the census tells when one does, and the hosts are not asked a second time. */
async function untilFollowed(scheduler: Scheduler, woken: AbortSignal): Promise<void> {
  try {
    for await (const { hasFollowers } of censuses(scheduler, () => pauseOf(scheduler), woken))
      if (hasFollowers) return;
  } catch {
    // A look asks the hosts itself, so a census that fails holds up no channel.
  }
}

/** Waits until the next look is due, or one of the rolls has ended. */
async function pause(scheduler: Scheduler, rolls: ChannelRoll[], woken: AbortSignal): Promise<void> {
  const pauseMs = pauseOf(scheduler);
  const stepMs = rolls.length > 0 ? tickMs : pauseMs;
  for (let leftMs = pauseMs; leftMs > 0 && !woken.aborted; leftMs -= stepMs) {
    await sleep(stepMs, woken).catch(() => {});
    if ((await reportsOf(scheduler, rolls)).size > 0) return;
  }
}

export async function followChannels(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  const ended = new AbortController();
  const until = AbortSignal.any([signal, ended.signal]);
  let woken = new AbortController();
  until.addEventListener('abort', () => woken.abort());
  const keepLooking = async (): Promise<void> => {
    // A channel that is stored ends this wait at once, by way of the watch.
    await untilFollowed(scheduler, woken.signal);
    while (!until.aborted) {
      woken = new AbortController();
      const rolls = await lookAtChannels(scheduler);
      await pause(scheduler, rolls ?? [], woken.signal);
      if (!rolls) await untilFollowed(scheduler, woken.signal);
    }
  };
  await Promise.race([keepLooking(), scheduler.channels.watch(until, () => woken.abort())]).finally(() =>
    ended.abort(),
  );
}
