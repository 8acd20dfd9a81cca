// What a fleet roll of files has in store for each cluster. A file waits here for its turn, and not as the wanted spec,
// which would be rolled out at once. A cluster has one entry, so a later file takes the place of an earlier one.
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Scheduler } from '../storage.ts';

export async function stage(
  { staged }: Scheduler,
  fleet: string,
  cluster: string,
  spec?: ClusterSpec,
): Promise<void> {
  await staged.change(cluster, () => ({ fleet, spec }));
}

/** Empties the cluster's entry, unless another fleet has written it. A bucket cannot delete by compare-and-set. */
export async function unstage({ staged }: Scheduler, fleet: string, cluster: string): Promise<void> {
  await staged.change(cluster, (known) => (known?.fleet === fleet ? {} : undefined));
}

/** The entry, if its fleet is still to act on it. A command that died before it started its fleet leaves entries that never count. */
export async function stillStaged(
  { staged, fleets }: Scheduler,
  cluster: string,
): Promise<{ fleet: string; spec?: ClusterSpec } | undefined> {
  const { fleet: id, spec } = (await staged.get(cluster)).value ?? {};
  const fleet = id ? (await fleets.get(id)).value : undefined;
  const state = fleet?.members.find((each) => each.cluster === cluster)?.state;
  return id && !fleet?.stop && (state === 'pending' || state === 'rolling') ? { fleet: id, spec } : undefined;
}
