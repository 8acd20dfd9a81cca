// What a change keeps for safety's sake, until `baton finalize` gives it up.

import { slotOf } from '../../../shared/host/record/accessors.ts';
import type { ClusterRecord } from '../../../shared/host/record/schema.ts';
import { removeStore } from '../../../shared/host/removal.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { giveUpFormerFronts } from '../addresses/change.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

export function requireSomethingToFinalize(record: ClusterRecord): void {
  const kept = [slotOf(record).emulates, record.formerStores, record.formerFronts];
  if (!kept.some(Boolean))
    throw new BatonError(
      'WrongPhase',
      `${record.name} emulates no minor and keeps no former store or address, so there is nothing to finalize`,
    );
}

/** For the end of a finalize whose new slot serves. The new slot itself has ended the emulation. It can be repeated. */
export async function giveUpWhatWasKept(cluster: Cluster): Promise<void> {
  for (const { dirs } of cluster.record.formerStores ?? [])
    removeStore(cluster.host.layout, cluster.name, dirs);
  cluster.update((draft) => Object.assign(draft, { formerStores: undefined }));
  await giveUpFormerFronts(cluster);
}
