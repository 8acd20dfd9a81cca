import type { SlotName } from '../../contract/fields.ts';
import { type ClusterRecord, isReplicated } from '../../host/record.ts';
import { isAlive } from '../../system/procfs.ts';

/** Whether a server other than this slot's may be writing to the store: the other slot's, another replica's, or one that is being adopted. */
export function hasOtherWriter(record: ClusterRecord, slot: SlotName): boolean {
  return (
    isReplicated(record) ||
    record.members.some((each) => each.role === 'server' && each.slot !== slot) ||
    (record.adoption?.processes.some(isAlive) ?? false)
  );
}
