import type { ClusterSpec } from '../../../contract/cluster.ts';
import { BatonError } from '../../../system/errors.ts';
import { freeBytes } from '../../../system/files.ts';
import type { Slot } from '../../members/slot.ts';
import { checkConnections } from '../connections.ts';
import { readDsn } from '../dsn.ts';
import { storeOf } from '../index.ts';
import { poolOf } from '../kine.ts';
import { requireVacant } from './users-database.ts';

/** A backup, the next store, and on the way to etcd a snapshot. */
const copies = 3;

/** Refuses a next store that is taken, or for which there is no room. */
export async function checkNextStore(serving: Slot, spec: ClusterSpec): Promise<void> {
  const { dsnFile } = spec.store;
  if (dsnFile) {
    await requireVacant(serving, dsnFile);
    await checkConnections(readDsn(dsnFile), 2 * poolOf(spec));
  }
  const needed = copies * ((await storeOf(serving.spec).bytes(serving)) ?? 0);
  const free = freeBytes(serving.host.layout.cluster(spec.name));
  if (free < needed)
    throw new BatonError(
      'NoRoom',
      `a change of store needs about ${Math.ceil(needed / 2 ** 20)} MB on the disk, and ${Math.floor(free / 2 ** 20)} MB are free`,
    );
}
