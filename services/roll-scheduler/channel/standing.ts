// Whether a cluster may take its channel's newest patch now, and if not, why.

import type { FollowerStatus } from '../../../shared/contract/channel.ts';
import { compareVersions, minorOf } from '../../../shared/contract/version.ts';
import { isOpen, nextOpening } from '../../../shared/contract/window.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Channel, Follower } from './state.ts';

export const canaryLabel = 'baton/canary';
const mostRolls = 5;

type Standing = Pick<FollowerStatus, 'state' | 'reason'>;

const held = (reason: string): Standing => ({ state: 'held', reason });
const waiting = (reason: string): Standing => ({ state: 'waiting', reason });
const isLabelled = ({ spec }: Follower): boolean => spec.labels?.[canaryLabel] === 'true';

/** Why the cluster is not to take the patch at all, however long it waits. */
function exemption({ host, spec, newest, emulates, wentBackFrom }: Follower): Standing | undefined {
  const { name, version, channel } = spec;
  if (minorOf(version) !== channel)
    return held(`it runs another minor: write channel: "${minorOf(version)}" in its file`);
  if (!newest) return held(`host ${host} knows no release of ${channel}`);
  if (compareVersions(version, newest) >= 0) return { state: 'current' };
  if (wentBackFrom?.includes(newest))
    return held(
      `it went back from ${newest}, and waits for a newer patch or for \`baton roll ${name} --to ${newest}\``,
    );
  // A patch would replace the one step that a rollback can go back.
  if (emulates) return held(`it emulates ${emulates} until \`baton finalize ${name}\``);
  return undefined;
}

function canaryAhead({ rolls, proven }: Channel, follower: Follower, all: Follower[]): string | undefined {
  if (proven.some((version) => version === follower.newest)) return undefined;
  const rolling = rolls.find(({ isCanary }) => isCanary);
  if (rolling || isLabelled(follower)) return rolling?.cluster;
  // The canary's host may not have heard of the patch yet.
  const { newest } = follower;
  return all.find((each) => isLabelled(each) && !exemption({ ...each, newest }))?.spec.name;
}

/** Undefined if the cluster's roll is due. */
export function standingIn(
  channel: Channel,
  follower: Follower,
  all: Follower[],
  now: number,
): Standing | undefined {
  const { host, spec, newest, busyWith } = follower;
  const own = channel.rolls.find(({ cluster }) => cluster === spec.name);
  if (own)
    return { state: 'rolling', reason: `${own.isCanary ? 'as the canary, ' : ''}in roll ${own.request.id}` };
  const exempt = exemption(follower);
  if (exempt) return exempt;
  if (channel.halt) return held('the channel has halted');

  const canary = canaryAhead(channel, follower, all);
  if (canary) return waiting(`for the canary ${canary}`);
  if (!isOpen(spec.windows, now))
    return waiting(`for its window at ${timestamp(nextOpening(spec.windows, now))}`);
  if (busyWith) return waiting(`for ${busyWith}`);
  // The channel halts if that turns out to be a rollback.
  const mended = all.find((each) => each.isBeingMended && each.spec.version === newest);
  if (mended) return waiting(`for ${mended.spec.name}, which is being mended`);
  const isFull = channel.rolls.length >= mostRolls || channel.rolls.some((roll) => roll.host === host);
  return isFull ? waiting('for its turn') : undefined;
}
