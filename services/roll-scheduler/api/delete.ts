import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { Phase } from '../../../shared/contract/event.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost, describeOn, type HostCallOptions } from '../hosts/calls.ts';
import { findHost, hostOf } from '../hosts/census.ts';
import { isIndexedOn, lineupOf, noteLineup } from '../hosts/replicas.ts';
import type { Roster } from '../hosts/roster.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import { phaseOf } from '../operations/machine.ts';
import { forgetCluster, queuedRolls, type Scheduler } from '../storage.ts';
import { awaitOperation, type Caller, idFor, originFor, perform } from './perform.ts';
import { purgeReplica } from './purge-replica.ts';
import { surveyHosts } from './status.ts';

type Delete = typeof apiVerbs.delete;

/** A roll in one of these has started nothing, or has left only one slot, so it gives way to a delete. */
const harmless: Phase[] = [
  'waiting',
  'checking',
  'idling',
  'soaking',
  'watching',
  'creating',
  'deleting',
  'done',
];

function patiently({ config: { bounds } }: Scheduler): HostCallOptions {
  return {
    timeoutMs: bounds.wait,
    bound: 'wait',
    patienceMs: bounds.hostSilence,
    patienceBound: 'hostSilence',
  };
}

async function refuseIfRolling(scheduler: Scheduler, cluster: string): Promise<void> {
  const [first] = await queuedRolls(scheduler, cluster, (_, at) => at === 0);
  if (first && first.operation.kind !== 'recreate' && !harmless.includes(phaseOf(first)))
    throw new BatonError(
      'Busy',
      `${cluster} is in roll ${first.operation.id}: delete it when that has ended`,
    );
}

/** Deletes the cluster that runs, or is kept, on its own host. Returns false if that host has no such cluster. */
async function deleteAtHome(
  scheduler: Scheduler,
  place: { cluster: string; host: string },
  { purge, requestedBy }: InputOf<Delete>,
  context: Caller,
  reason = 'baton delete',
): Promise<boolean> {
  const { cluster, host } = place;
  const found = await describeOn(scheduler, host, cluster, patiently(scheduler)).catch((error) =>
    hasCode(error, 'UnknownCluster', 'Moved') ? undefined : Promise.reject(error),
  );
  if (!found) return false;
  await noteLineup(scheduler, cluster, found.lineup, host);
  await refuseIfRolling(scheduler, cluster);
  const asker = { ...originFor('delete', context, requestedBy, reason), fleet: context.fleet };
  const { incarnation } = found;
  await perform(scheduler, place, { ...asker, kind: 'delete', purge: purge !== false, incarnation }, context);
  return true;
}

/** A purge on a named host leaves alone the cluster of that name on any other. */
async function deleteWhereNamed(
  scheduler: Scheduler,
  input: InputOf<Delete>,
  context: CallContext,
): Promise<void> {
  const { cluster, purge } = input;
  const host = typeof purge === 'object' ? purge.host : await hostOf(scheduler, cluster);
  const isHome = (): Promise<boolean> => isIndexedOn(scheduler, cluster, host);
  const wasHome = await isHome();
  if (typeof purge === 'object' && wasHome && hasSeveralHosts(await lineupOf(scheduler, cluster))) {
    await refuseIfRolling(scheduler, cluster);
    return purgeReplica(scheduler, { cluster, host }, patiently(scheduler));
  }
  if (!(wasHome && (await deleteAtHome(scheduler, { cluster, host }, input, context)))) {
    // What a move or a lost record has left behind is no cluster, so its removal is no operation.
    const options = { ...patiently(scheduler), absenceMs: wasHome ? undefined : 1000 };
    await askHost(
      scheduler,
      host,
      ['slot-placer', 'delete'],
      { cluster, purge: purge !== false },
      options,
    ).catch((error) => {
      if (!purge || !hasCode(error, 'UnknownCluster')) throw error;
      if (!wasHome) throw new BatonError('UnknownCluster', `host ${host} stores nothing of "${cluster}"`);
    });
    if (purge && (await isHome())) await forgetCluster(scheduler, cluster);
  }
}

/** Stops a cluster, unless it is gone already. This has no way to purge. */
export async function stopCluster(
  scheduler: Scheduler,
  input: Omit<InputOf<Delete>, 'purge'>,
  context: Caller,
  reason: string,
): Promise<void> {
  const { cluster } = input;
  if (await awaitOperation(scheduler, cluster, idFor('delete', context), context)) return;
  const host = await findHost(scheduler, cluster);
  if (host) await deleteAtHome(scheduler, { cluster, host }, { ...input, purge: false }, context, reason);
}

/** Stops a cluster, or purges it. */
export async function deleteCluster(
  scheduler: Scheduler,
  roster: Roster,
  input: InputOf<Delete>,
  context: CallContext,
): Promise<OutputOf<Delete>> {
  const { cluster, purge } = input;
  if (!(await awaitOperation(scheduler, cluster, idFor('delete', context), context)))
    await deleteWhereNamed(scheduler, input, context);
  if (!purge) return {};
  const stored = (await surveyHosts(scheduler, roster, undefined)).flatMap((each) => each.stored ?? []);
  return { stored: stored.filter((each) => each.cluster === cluster) };
}
