import { join } from 'node:path';
import { discard } from '../../../host/removal.ts';
import { listIfPresent } from '../../../system/files.ts';
import type { Slot } from '../../members/slot.ts';
import { dataDir } from './flags.ts';

/** k3s unpacks about 200 MB of programs into its data directory. This leaves room for larger releases. */
export const unpackedBytes = 256 << 20;

/** Removes those programs from a slot whose server is not running. Each release's are in a directory named by their digest. */
export function removeUnpacked(slot: Slot): void {
  const dir = join(dataDir(slot), 'data');
  for (const name of listIfPresent(dir)) if (/^[0-9a-f]{64}(-tmp)?$/.test(name)) discard(join(dir, name));
}
