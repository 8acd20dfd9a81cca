// What a fleet roll of files has in store for each cluster. A file waits here for its turn, and not as the wanted spec,
// which would be rolled out at once. A cluster has one entry, so a later file takes the place of an earlier one.
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Scheduler, Staged } from '../storage.ts';

/**
 * A scheduler may stall in a turn for any time. So it looks at the entry between reading and writing the wanted spec,
 * and each change of the entry makes that write fail.
 */
export async function changeStaged(
  { staged, wanted }: Scheduler,
  cluster: string,
  change: (known: Staged | undefined) => Staged | undefined,
): Promise<void> {
  await staged.change(cluster, change);
  // Also if nothing has changed now, since an earlier try may have died between these two.
  await wanted.touch(cluster);
}

export const stage = (
  scheduler: Scheduler,
  fleet: string,
  cluster: string,
  spec?: ClusterSpec,
): Promise<void> => changeStaged(scheduler, cluster, () => ({ fleet, spec }));

/** Empties the cluster's entry, unless another fleet has written it. A bucket cannot delete by compare-and-set. */
export const unstage = (scheduler: Scheduler, fleet: string, cluster: string): Promise<void> =>
  changeStaged(scheduler, cluster, (known) => (known?.fleet === fleet ? {} : undefined));

/** The cluster's entry. It throws unless that is still this fleet's. */
export async function requireTurn({ staged }: Scheduler, cluster: string, fleet: string): Promise<Staged> {
  const { value } = await staged.get(cluster);
  if (value?.fleet === fleet) return value;
  throw new BatonError(
    'Superseded',
    `${cluster} was left alone, since a later file, a delete, a rollback or a restore has come first`,
  );
}

/** The fleet that is still to act on the file's cluster. A command that died before it started its fleet leaves entries that never count. */
export async function fleetAhead(
  { staged, fleets }: Scheduler,
  file: ClusterSpec,
): Promise<{ id: string; hasSameFile: boolean } | undefined> {
  const { fleet: id, spec } = (await staged.get(file.name)).value ?? {};
  const fleet = id ? (await fleets.get(id)).value : undefined;
  if (!id || !fleet) return undefined;
  const state = fleet.members.find(({ cluster }) => cluster === file.name)?.state;
  const hasSameFile = canonicalJson(spec) === canonicalJson(file);
  // A fleet that has stopped may still finish the turns that it has begun, but nothing can be left to it.
  const counts = fleet.stop
    ? state === 'rolling' && !hasSameFile
    : state === 'pending' || state === 'rolling';
  return counts ? { id, hasSameFile } : undefined;
}
