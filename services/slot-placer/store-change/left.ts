// A database of the user's that the cluster has left must say so, or a recovery could take its data for the present.
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { markAsLeft } from '../../../shared/control-plane/stores/change/index.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

export const hasUnmarked = ({ formerStores = [] }: ClusterRecord): boolean =>
  formerStores.some(({ unmarked }) => unmarked);

/** Upkeep repeats this for as long as a database does not answer. */
export async function markLeftDatabases(cluster: Cluster): Promise<void> {
  for (const [at, { unmarked }] of cluster.record.formerStores?.entries() ?? []) {
    if (!unmarked) continue;
    await markAsLeft(new Slot(cluster), unmarked);
    cluster.update((draft) => Object.assign(draft.formerStores?.[at] ?? {}, { unmarked: undefined }));
  }
}
