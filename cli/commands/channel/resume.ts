import { channelArgument, steerChannel } from '../../terminal/channel.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'go on after a halt',
  description:
    'Lets a channel that has halted go on, with a canary first. The cluster that failed is tried last. A cluster that went back from a patch does not take that patch again.',
  arguments: [channelArgument],
  flags: [json],
  examples: ['1.36'],
  run: steerChannel,
};
