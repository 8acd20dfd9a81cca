import { Argument } from 'commander';
import { steerFleet } from '../../terminal/fleet.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'start no more rolls for now',
  description:
    'Starts no more of the rolls of a fleet roll until `baton fleet resume`. Those that have started go on.',
  arguments: [new Argument('<id>', "The fleet roll's id.")],
  flags: [json],
  examples: ['spring'],
  run: steerFleet,
};
