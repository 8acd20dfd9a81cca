import { Option } from 'commander';
import { channelArgument, steerChannel } from '../../terminal/channel.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'take no more patches for now',
  description:
    'Halts a channel until `baton channel resume`. Those of its rolls that have started go on, and the others are called off.',
  arguments: [channelArgument],
  flags: [new Option('--reason <text>', 'Why you halt it. `baton channel status` shows this.'), json],
  examples: ['1.36 --reason "sale weekend"'],
  run: steerChannel,
};
