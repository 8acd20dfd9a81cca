import { Argument, type Command } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import type { ChannelHalt } from '../../shared/contract/channel.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { userName } from '../../shared/system/caller.ts';
import type { JsonOption } from './output.ts';
import { print } from './output.ts';

export const channelArgument = new Argument('<channel>', "The channel's name, such as 1.36 or k3s/1.36.");

export function describeHalt(channel: string, { at, reason }: ChannelHalt): string {
  return `channel ${channel} halted at ${at}, and \`baton channel resume ${channel}\` goes on: ${reason}`;
}

/** Each channel of these clusters that has halted, in words. */
export function haltsAmong(clusters: ClusterStatus[]): string[] {
  return [
    ...new Set(
      clusters.flatMap(({ channel, channelHalt }) =>
        channel && channelHalt ? describeHalt(channel, channelHalt) : [],
      ),
    ),
  ];
}

/** The `run` of `baton channel halt` and `resume`. */
export async function steerChannel(
  channel: string,
  { json, reason }: JsonOption & { reason?: string },
  command: Command,
): Promise<void> {
  const input = parseInput(
    apiVerbs.steerChannel.input,
    { channel, action: command.name(), reason, requestedBy: userName() },
    'BadRequest',
  );
  await withClient((client) => client.ask('steerChannel', input));
  const halted = input.action === 'halt';
  print({ json }, { channel: input.channel, halted }, () =>
    halted
      ? `channel ${input.channel} starts no roll until \`baton channel resume ${input.channel}\``
      : `channel ${input.channel} goes on`,
  );
}
