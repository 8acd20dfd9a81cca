// A rollback or a restore can lead to settings from before a change of store.

import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { asIf } from '../../../shared/control-plane/members/supposed.ts';
import { storeMembers } from '../../../shared/control-plane/stack.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { type ClusterRecord, type PinnedConfig, slotOf } from '../../../shared/host/record.ts';
import { keepAsFormer } from './exchange.ts';

type Store = ClusterSpec['store'];

/** The earlier settings, for the data where it is now. The DSN's file may also have had another path on another host. */
export const onSameData = (earlier: Store, { dsnFile, version }: Store): Store => ({
  ...earlier,
  dsnFile,
  version,
});

/** A backup fits any store of its kind. If the cluster now has the other kind, it gets a new store of Baton's own. */
export function storeForRestore(
  backup: ClusterSpec,
  present: ClusterSpec,
): Pick<ClusterSpec, 'store' | 'storeQuota'> {
  return backup.store.kind === present.store.kind
    ? { store: onSameData(backup.store, present.store), storeQuota: present.storeQuota }
    : { store: { ...backup.store, dsnFile: undefined, version: undefined }, storeQuota: backup.storeQuota };
}

const replaces = ({ spec }: PinnedConfig, record: ClusterRecord): boolean =>
  spec.store.kind !== slotOf(record).spec.store.kind;

/** The slot into whose store a backup is loaded. The record names that store only once the load has succeeded. */
export function onStoreOf(target: PinnedConfig, present: Slot): Slot {
  if (!replaces(target, present.record)) return present;
  const suppose = (record: ClusterRecord): ClusterRecord => ({
    ...record,
    slots: { [record.activeSlot]: { ...target, ports: slotOf(record).ports } },
  });
  return new Slot(asIf(present.cluster, suppose));
}

/** For the write that ends a load. The data no longer has anything to do with a change that was under way. */
export function noteRestoredStore(draft: ClusterRecord, target: PinnedConfig): void {
  draft.storeChange = undefined;
  if (!replaces(target, draft)) return;
  const slot = slotOf(draft);
  keepAsFormer(draft, storeMembers(slot), storeOf(slot.spec).placeOf?.(slot.spec));
  draft.owner = undefined;
}
