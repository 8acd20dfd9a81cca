import { Argument } from 'commander';
import { steerFleet } from '../../terminal/fleet.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'go on after a pause',
  description: 'Lets a paused fleet roll go on.',
  arguments: [new Argument('<id>', "The fleet roll's id.")],
  flags: [json],
  examples: ['spring'],
  run: steerFleet,
};
