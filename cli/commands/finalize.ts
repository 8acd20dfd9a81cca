import type { RollFlags } from '../terminal/request.ts';
import { careFlags, requestFlags } from '../terminal/roll-flags.ts';
import { clusterArgument, type Verb } from '../terminal/verb.ts';
import { run as roll } from './roll.ts';

export const verb: Verb = {
  summary: 'give up what a change has kept, by a roll',
  description:
    "Ends a reversible upgrade's emulation of the old minor, by a roll. After that, only a restore can return to the old minor. It also closes the ports and addresses that the cluster had before a change, and deletes the former stores that Baton ran.",
  arguments: [clusterArgument],
  flags: [...careFlags, ...requestFlags],
  examples: ['prod'],
  run: (name: string, flags: RollFlags) => roll(name, { ...flags, finalize: true }),
};
