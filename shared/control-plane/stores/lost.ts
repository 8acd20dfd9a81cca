import { isReplicated } from '../../host/record.ts';
import { vaultFiles } from '../../host/vault.ts';
import { BatonError } from '../../system/errors.ts';
import type { Slot } from '../members/slot.ts';

/** The refusal to start one of Baton's own stores on a directory that should have its files, and has none. */
export function lostData({ record }: Slot, dir: string): BatonError {
  const { name, replica } = record;
  const remedy = isReplicated(record)
    ? `\`baton delete ${name} --purge --host ${replica?.host}\` and apply the cluster's file, which copies the data from the other hosts`
    : `\`baton restore ${name}\``;
  return new BatonError(
    'WrongStore',
    `${name} is not started: ${dir} is empty or gone. Check that its volume is mounted, or run ${remedy}`,
  );
}

/** The refusal to start the vault's own Postgres without its files. A vault that was out of the stack may have stayed in a former store. */
export function lostVault(slot: Slot, dir: string): BatonError {
  return new BatonError(
    'WrongStore',
    `the vault of ${slot.record.name} has keys, but ${dir} is empty or gone. Check that its volume is mounted, restore a backup that has the vault, or remove ${slot.pki(vaultFiles.keys)} to begin with an empty one`,
  );
}
