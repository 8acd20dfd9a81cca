import { Argument } from 'commander';
import { steerFleet } from '../../terminal/fleet.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'end it, and call off the rolls that have not switched',
  description:
    'Ends a fleet roll, and calls off those of its rolls that have not switched. Clusters that were already rolled stay as they are.',
  arguments: [new Argument('<id>', "The fleet roll's id.")],
  flags: [json],
  examples: ['spring'],
  run: steerFleet,
};
