// Leaves a cluster with the one store that its record names, wherever a change of store has stopped.
import { existsSync, renameSync } from 'node:fs';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { storeMembers } from '../../../shared/control-plane/stack.ts';
import { transferBetween } from '../../../shared/control-plane/stores/change/index.ts';
import { isSpare, OtherStore, prefixes } from '../../../shared/control-plane/stores/change/other-store.ts';
import { discard, removeStore } from '../../../shared/host/removal.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { whileHeld } from './hold.ts';

/** The new store's members have their ports and files under the names with which they were started. */
async function takeOverNames(serving: Slot): Promise<void> {
  const { layout, ledger } = serving.host;
  const { name: cluster, shared } = serving.record;
  const ports = Object.entries(shared.ports).filter(([purpose]) => isSpare(purpose));
  for (const member of storeMembers(serving.config)) {
    const place = serving.placeOf(member);
    for (const purpose of member.ports)
      ports.push([place ? `${place}/${purpose}` : purpose, serving.port(purpose)]);
    for (const kind of ['memberLog', 'memberUnit'] as const) {
      const started = layout[kind](cluster, undefined, prefixes.next + member.name);
      if (existsSync(started)) renameSync(started, layout[kind](cluster, place, member.name));
    }
  }
  await ledger.assign(cluster, ports);
}

/** It can be repeated. Upkeep calls it too, so it needs no scheduler. */
export async function endStoreChange(cluster: Cluster): Promise<void> {
  const change = cluster.record.storeChange;
  if (!change) return;
  const serving = new Slot(cluster);
  const other = new OtherStore(serving);
  const transfer = transferBetween(serving.spec.store, change.other.store);
  if (change.isCommitted) await takeOverNames(serving);

  // A kine must not write to a database that is being emptied.
  for (const member of storeMembers(other.config)) if (!member.data) await other.stop(member);
  await transfer.dismiss(serving, other, (work) => whileHeld(serving, work));
  const isKept = change.isCommitted && transfer.leavesFormer;
  for (const member of cluster.record.members.filter(({ name }) => isSpare(name)).reverse())
    await stopMember(cluster, member);
  if (!isKept) removeStore(cluster.host.layout, cluster.name, change.other.dirs);
  discard(other.scratch);
  cluster.update((draft) => {
    draft.storeChange = undefined;
    for (const purpose of Object.keys(draft.shared.ports).filter(isSpare)) delete draft.shared.ports[purpose];
  });
}
