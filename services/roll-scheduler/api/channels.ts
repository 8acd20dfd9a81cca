import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { ChannelStatus, FollowerStatus } from '../../../shared/contract/channel.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { storedChannels } from '../channel/follow.ts';
import { findFollowers } from '../channel/followers.ts';
import { steerChannelBy } from '../channel/machine.ts';
import { standingIn } from '../channel/standing.ts';
import { newChannel } from '../channel/state.ts';
import type { Scheduler } from '../storage.ts';
/** Each channel that a cluster follows, or that has halted. */
export async function listChannels(scheduler: Scheduler): Promise<ChannelStatus[]> {
  const found = await findFollowers(scheduler);
  const stored = await storedChannels(scheduler);
  const halted = [...stored].flatMap(([name, { value }]) => (value?.halt ? name : []));
  return [...new Set([...found.keys(), ...halted])].sort().map((name) => {
    const channel = stored.get(name)?.value ?? newChannel();
    const { followers = [], warnings = [] } = found.get(name) ?? {};
    const clusters = followers.map(
      (follower): FollowerStatus => ({
        cluster: follower.spec.name,
        version: follower.spec.version,
        newest: follower.newest,
        ...(standingIn(channel, follower, followers, Date.now()) ?? {
          state: 'waiting',
          reason: 'for its turn',
        }),
      }),
    );
    return { name, halt: channel.halt, clusters, decisions: channel.decisions, warnings: [...warnings] };
  });
}

export async function steerChannel(
  scheduler: Scheduler,
  { channel: name, action, requestedBy, reason }: InputOf<typeof apiVerbs.steerChannel>,
  { login }: CallContext,
): Promise<void> {
  const { channels } = scheduler;
  if (!(await channels.get(name)).value && !(await findFollowers(scheduler)).has(name))
    throw new BatonError(
      'BadRequest',
      `no cluster follows the channel ${name}: \`baton channel status\` lists the channels`,
    );
  const order = { verb: action, at: timestamp(), login, requestedBy };
  await channels.change(name, (channel = newChannel()) => steerChannelBy(channel, order, reason));
}
