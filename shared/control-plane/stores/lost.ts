import { BatonError } from '../../system/errors.ts';
import type { Slot } from '../members/slot.ts';

/** The refusal to start one of Baton's own stores on a directory that should have its files, and has none. */
export function lostData({ record: { name } }: Slot, dir: string): BatonError {
  return new BatonError(
    'WrongStore',
    `${name} is not started: ${dir} is empty or gone. Check that its volume is mounted, or run \`baton restore ${name}\``,
  );
}
