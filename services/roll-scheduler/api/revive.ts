import { randomUUID } from 'node:crypto';
import { read } from '../../../shared/bus/streams.ts';
import type { apiVerbs, Revival } from '../../../shared/contract/api.ts';
import type { Recreated } from '../../../shared/contract/backup.ts';
import type { Recreation } from '../../../shared/contract/host.ts';
import { report } from '../../../shared/contract/report.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost, describeOn } from '../hosts/calls.ts';
import { freshCensus } from '../hosts/census.ts';
import { awaitOldHost } from '../hosts/old-copies.ts';
import { chooseHost } from '../hosts/placement.ts';
import { restoreOrder } from '../operations/phases/restoring.ts';
import { enqueue } from '../queue/queue.ts';
import { indexedHost, type Scheduler } from '../storage.ts';

type Standing = 'running' | 'absent' | 'silent';

function standingOn(scheduler: Scheduler, host: string, cluster: string): Promise<Standing> {
  return describeOn(scheduler, host, cluster, { timeoutMs: 15_000, patienceMs: 5000 }).then(
    ({ state }) => (state === 'running' ? 'running' : 'absent'),
    (error) => {
      if (hasCode(error, 'UnknownCluster', 'Moved')) return 'absent';
      return hasCode(error, 'Unreachable', 'Timeout') ? 'silent' : Promise.reject(error);
    },
  );
}

/** A backup may be older than the last upgrade. */
async function lastRolledTo({ bus }: Scheduler, cluster: string): Promise<Recreation['latest']> {
  let latest: Recreation['latest'];
  for await (const stored of read(bus, streams.reports, subjects.report(cluster, '*'), { range: 'past' })) {
    const whole = report.parse(stored);
    const stayed = (whole.legs ?? [whole]).findLast(
      ({ outcome, persistedAt }) => outcome === 'succeeded' || (outcome === 'failed' && persistedAt),
    );
    if (stayed?.toVersion)
      latest = { version: stayed.toVersion, emulates: stayed.emulates, at: stayed.doneAt };
  }
  return latest;
}

/** The host that is to have the cluster, and whether it runs there already. */
async function destination(
  scheduler: Scheduler,
  { cluster, host: named }: Revival,
  mayChoose: boolean,
): Promise<{ host: string; running: boolean; former?: string }> {
  // After a loss of NATS's data, a host may not have reconnected yet.
  await freshCensus(scheduler);
  const former = await indexedHost(scheduler, cluster);
  const standing = former ? await standingOn(scheduler, former, cluster) : 'absent';
  if (former && standing !== 'silent' && (named ?? former) === former)
    return { host: former, running: standing === 'running', former };
  if (standing === 'running')
    throw new BatonError(
      'Busy',
      `${cluster} runs on host ${former}: to move it, first stop it there with \`baton delete ${cluster}\`, and then take the backup with \`baton backup ${cluster}\``,
    );
  if (standing === 'silent' && !named && !mayChoose)
    throw new BatonError(
      'Unreachable',
      `host ${former} does not answer: to restore ${cluster} on another, name that with --host`,
    );
  const host = await chooseHost(scheduler, named);
  return { host, running: (await standingOn(scheduler, host, cluster)) === 'running', former };
}

async function recreate(
  scheduler: Scheduler,
  { host, former }: { host: string; former?: string },
  input: Recreation,
  context: CallContext,
): Promise<Recreated> {
  const {
    index,
    config: { bounds },
  } = scheduler;
  const { cluster } = input;
  // First, so that no crash leaves the index on a host that has lost the cluster.
  await index.change(cluster, () => ({ host }));
  await freshCensus(scheduler);
  const options = {
    timeoutMs: bounds.fetch + 2 * bounds.backup + bounds.wait,
    bound: 'backup',
    patienceMs: bounds.hostSilence,
    patienceBound: 'hostSilence',
    onNote: context.note,
  } as const;
  try {
    const made = await askHost(
      scheduler,
      host,
      ['slot-placer', 'recreate'],
      { ...input, call: randomUUID() },
      options,
    );
    if (former && former !== host) void awaitOldHost(scheduler, cluster, [host, former]);
    return made;
  } catch (error) {
    // A host that is silent may still be bringing it up.
    const state = await describeOn(scheduler, host, cluster).then(
      (found) => found.state,
      (cause) => (hasCode(cause, 'UnknownCluster', 'Moved') ? 'absent' : 'silent'),
    );
    if (former && (state === 'absent' || state === 'stopped'))
      await index.change(cluster, () => ({ host: former }));
    else if (state === 'absent') await index.delete(cluster);
    throw error;
  }
}

/** The old host, if it answers and has the cluster's store. A restore saves what is in the user's own database. */
async function storeLeftOn(
  scheduler: Scheduler,
  { host, former }: { host: string; former?: string },
  cluster: string,
): Promise<Recreation['former']> {
  if (!former || former === host) return undefined;
  const kept = await describeOn(scheduler, former, cluster, { timeoutMs: 15_000, patienceMs: 0 }).catch(
    () => undefined,
  );
  return kept && !kept.spec.store.dsnFile ? { host: former, stoppedAt: kept.stoppedAt } : undefined;
}

export async function restore(
  scheduler: Scheduler,
  input: InputOf<typeof apiVerbs.restore>,
  context: CallContext,
): Promise<{ recreated?: Recreated }> {
  const { id, requestedBy, host: _, abandonNewer, ...source } = input;
  const { cluster } = source;
  const place = await destination(scheduler, input, false);
  if (!place.running) {
    const former = abandonNewer ? undefined : await storeLeftOn(scheduler, place, cluster);
    return { recreated: await recreate(scheduler, place, { ...source, withData: true, former }, context) };
  }
  await scheduler.index.change(cluster, () => ({ host: place.host }));
  await enqueue(scheduler, { cluster, host: place.host, ...restoreOrder(id, requestedBy, source) });
  return {};
}

export async function recover(
  scheduler: Scheduler,
  input: Revival,
  context: CallContext,
): Promise<Recreated> {
  const { host: _, ...source } = input;
  const { cluster } = source;
  const place = await destination(scheduler, input, true);
  if (!place.running)
    return recreate(
      scheduler,
      place,
      { ...source, withData: false, latest: await lastRolledTo(scheduler, cluster) },
      context,
    );
  if (place.host === place.former)
    throw new BatonError('Busy', `${cluster} runs on host ${place.host}, so there is nothing to recover`);
  // It was recovered there while NATS was down.
  await scheduler.index.change(cluster, () => ({ host: place.host }));
  return {
    version: (await describeOn(scheduler, place.host, cluster)).spec.version,
  };
}
