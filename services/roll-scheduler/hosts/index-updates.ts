// Keeps the index in step with the operations that start or stop a cluster. Each update can be repeated after a crash.

import { replicaOn } from '../../../shared/contract/lineup.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { hasCode } from '../../../shared/system/errors.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import { finish } from '../operations/moves.ts';
import { begin } from '../operations/phases/waiting.ts';
import type { Roll } from '../operations/state.ts';
import { forgetCluster, type Scheduler, worldOf } from '../storage.ts';
import { agendaFor } from '../tour/agenda.ts';
import { beginTour } from '../tour/begin.ts';
import { describeOn } from './calls.ts';
import { freshCensus } from './census.ts';
import { awaitOldHost } from './old-copies.ts';
import { isIndexedOn, lineupOf } from './replicas.ts';

/** The index names a host before that host gets the cluster, so that no crash leaves a cluster which the index lacks. */
export async function indexBefore(scheduler: Scheduler, roll: Roll): Promise<Roll> {
  const { cluster, host, operation, position } = roll;
  if (position.step === 'done') return roll;
  if (operation.kind === 'recreate') {
    await scheduler.index.change(cluster, () => ({ host }));
    await freshCensus(scheduler);
  }
  if (roll.tour) return roll;
  if (position.step === 'queued' && (operation.kind === 'create' || operation.kind === 'delete')) {
    // These claim nothing, so no host would say that there are others.
    const lineup = await lineupOf(scheduler, cluster);
    if (hasSeveralHosts(lineup) && replicaOn(lineup, host))
      return beginTour(begin(roll, worldOf(scheduler)), agendaFor(operation), lineup);
  }
  if (operation.kind !== 'create') return roll;
  // A purge ahead in the queue may have freed the name since the file was applied.
  const placed = await scheduler.index.change(cluster, (known) => (known ? undefined : { host }));
  if (placed?.host === host) return roll;
  const message = `the name ${cluster} is taken on host ${placed?.host}, so this file was not applied`;
  return finish(
    roll,
    position.step === 'queued' ? 'refused' : 'failed',
    { code: 'Busy', message },
    worldOf(scheduler),
  );
}

export async function indexAfter(scheduler: Scheduler, roll: Roll, { outcome }: Report): Promise<void> {
  const { cluster, host, operation } = roll;
  const { kind } = operation;
  const isPurged = kind === 'delete' && operation.purge && outcome === 'succeeded';
  if (!(isPurged || kind === 'create' || kind === 'recreate')) return;
  const former = kind === 'recreate' ? operation.formerHost : undefined;
  if (outcome !== 'succeeded') return undoPlacement(scheduler, cluster, host, former);
  if (!(await isIndexedOn(scheduler, cluster, host))) return;
  if (isPurged) await forgetCluster(scheduler, cluster);
  else if (former && former !== host) void awaitOldHost(scheduler, cluster, [host, former]);
}

/** After a host has failed to bring a cluster up: gives the name back to the `former` host, or frees it. */
export async function undoPlacement(
  scheduler: Scheduler,
  cluster: string,
  host: string,
  former?: string,
): Promise<void> {
  const { value: placed } = await scheduler.index.get(cluster);
  if (placed?.host !== host || placed.lineup) return;
  // A host that is silent may still be bringing the cluster up, so it keeps the name.
  const state = await describeOn(scheduler, host, cluster).then(
    (found) => found.state,
    (error) =>
      hasCode(error, 'UnknownCluster') || (former && hasCode(error, 'Moved')) ? 'absent' : 'silent',
  );
  if (former && (state === 'absent' || state === 'stopped'))
    await scheduler.index.change(cluster, () => ({ host: former }));
  else if (state === 'absent') await scheduler.index.delete(cluster);
}
