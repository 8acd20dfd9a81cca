import { existsSync } from 'node:fs';
import { slot } from '../../../shared/contract/fields.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { idFile, requireOwnStore } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { hasOtherWriter } from '../../../shared/control-plane/stores/writers.ts';
import { type ClusterRecord, ownReplica, serverOf } from '../../../shared/host/record.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Pace } from './pace.ts';

/** The fence at which each cluster's mark was last brought up to date. Every roll raises the fence. */
const markedAt = new WeakMap<Cluster, number>();

/** Looks after the store of a running cluster. Its server may be down, as it can be because the store is full. */
export async function tendStore(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const slot = new Slot(cluster);
  const store = storeOf(slot.spec);
  // A learner takes few calls, and a member that has been removed takes none.
  if (cluster.record.replica && !['serving', 'behind'].includes(ownReplica(cluster.record)?.state ?? ''))
    return;
  for (const member of store.members(slot.spec))
    if (cluster.isServing(recorded(slot, member))) await member.upkeep?.(slot, signal);

  // While the server serves, its store is known to be the right one. A store that has no mark yet gets it now.
  const { fence, roll } = cluster.record;
  if (roll || markedAt.get(cluster) === fence || !cluster.isServing(serverOf(cluster.record))) return;
  await requireOwnStore(new Slot(cluster), store, signal);
  if (existsSync(slot.pki(idFile))) markedAt.set(cluster, fence);
}

/** Whether two control planes may be writing to the store. */
const overlaps = (record: ClusterRecord): boolean =>
  slot.options.some((name) => serverOf(record, name) && hasOtherWriter(record, name));

export function tendOverlap(cluster: Cluster, { attempt }: Pace, signal: AbortSignal): void {
  const isWanted = (): boolean => !signal.aborted && overlaps(cluster.record);
  if (!isWanted()) return;
  for (const name of slot.options) {
    const slot = new Slot(cluster, name);
    const work = cluster.record.slots[name] && storeOf(slot.spec).tendOverlap;
    if (work)
      attempt(cluster.name, `tend the store of slot ${name}`, () => work(slot, isWanted), {
        onlyFailures: true,
      });
  }
}
