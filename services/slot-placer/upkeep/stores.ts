import { existsSync } from 'node:fs';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { idFile, requireOwnStore } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { serverOf } from '../../../shared/host/record.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** The fence at which each cluster's mark was last brought up to date. Every roll raises the fence. */
const markedAt = new WeakMap<Cluster, number>();

/** Looks after the store of a running cluster. Its server may be down, as it can be because the store is full. */
export async function tendStore(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const slot = new Slot(cluster);
  const store = storeOf(slot.spec);
  for (const member of store.members(slot.spec))
    if (cluster.isServing(recorded(slot, member))) await member.upkeep?.(slot, signal);

  // If an earlier release started the server, its store is marked now, while it is known to be the right one.
  const { fence, roll } = cluster.record;
  if (roll || markedAt.get(cluster) === fence || !cluster.isServing(serverOf(cluster.record))) return;
  await requireOwnStore(new Slot(cluster), store, signal);
  if (existsSync(slot.pki(idFile))) markedAt.set(cluster, fence);
}
