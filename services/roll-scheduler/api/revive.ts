import { read } from '../../../shared/bus/streams.ts';
import type { apiVerbs, Revival } from '../../../shared/contract/api.ts';
import type { Recreated } from '../../../shared/contract/backup.ts';
import type { Recreation } from '../../../shared/contract/host.ts';
import { replicaOn } from '../../../shared/contract/lineup.ts';
import { restoreInPlace } from '../../../shared/contract/operation.ts';
import { recreatedIn, report } from '../../../shared/contract/report.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost, describeOn, fetchOptions } from '../hosts/calls.ts';
import { freshCensus } from '../hosts/census.ts';
import { chooseHost } from '../hosts/placement.ts';
import { answeringHost, isIndexedOn, lineupOf, surveyIfSeveral } from '../hosts/replicas.ts';
import { enqueue } from '../queue/queue.ts';
import type { Scheduler } from '../storage.ts';
import { hostNames, isStopped, replicasOf } from '../tour/survey.ts';
import { hostWithBackup } from './backups.ts';
import { withdrawnFrom } from './keys.ts';
import { awaitOperation, idFor, originFor, perform } from './perform.ts';

type Standing = 'running' | 'absent' | 'silent';

function standingOn(scheduler: Scheduler, host: string, cluster: string): Promise<Standing> {
  return describeOn(scheduler, host, cluster, { timeoutMs: 15_000, patienceMs: 5000 }).then(
    ({ state, lineup }) =>
      state === 'running' && replicaOn(lineup, host)?.state !== 'former' ? 'running' : 'absent',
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
    // A link's versions are dumbpipe's, and a cluster that was only brought up has not rolled.
    if (whole.kind !== 'cluster' || !whole.fromVersion) continue;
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
  { cluster, host: named, backup }: Revival,
  mayChoose: boolean,
): Promise<{ host: string; running: boolean; former?: string }> {
  // After a loss of NATS's data, a host may not have reconnected yet.
  await freshCensus(scheduler);
  const survey = await surveyIfSeveral(scheduler, cluster);
  const running = survey ? hostNames(replicasOf(survey).filter(({ report }) => report)) : [];
  const isStored = survey && !named && running.length === 0 && replicasOf(survey).some(isStopped);
  // Any replica that runs stands for the cluster. Of a stopped one, the replica that has the backup does.
  const former =
    running.find((host) => host === named) ??
    running[0] ??
    (isStored ? await hostWithBackup(scheduler, cluster, backup) : await answeringHost(scheduler, cluster));
  const standing = former ? await standingOn(scheduler, former, cluster) : 'absent';
  if (former && standing !== 'silent' && (named ?? former) === former)
    return { host: former, running: standing === 'running', former };
  if (standing === 'running')
    throw new BatonError(
      'Busy',
      `${cluster} runs on host ${former}: \`baton move\` takes it to another host while it serves. To restore it there, first stop it with \`baton delete ${cluster}\`, and then take the backup with \`baton backup ${cluster}\``,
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
  { cluster, requestedBy, ...source }: Omit<Recreation, 'call'> & { requestedBy?: string },
  context: CallContext,
): Promise<Recreated> {
  const verb = source.withData ? 'restore' : 'recover';
  const asker = originFor(verb, context, requestedBy, `baton ${verb}`);
  const withdrawn = await withdrawnFrom(scheduler, cluster);
  // A former front forwards to replicas that no longer run, and it holds the port.
  if (replicaOn(await lineupOf(scheduler, cluster), host)?.state === 'former')
    await askHost(
      scheduler,
      host,
      ['slot-placer', 'delete'],
      { cluster, purge: false },
      fetchOptions(scheduler, context),
    );
  const operation = {
    ...asker,
    kind: 'recreate',
    source: { ...source, withdrawn },
    formerHost: former,
  } as const;
  return recreatedIn(await perform(scheduler, { cluster, host }, operation, context));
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
): Promise<OutputOf<typeof apiVerbs.restore>> {
  const { id, requestedBy, cluster, host: _, abandonNewer, ...source } = input;
  const place = await destination(scheduler, input, false);
  // Only now, since the cluster may run because another scheduler has just carried out this very call.
  const begun = await awaitOperation(scheduler, cluster, idFor('restore', context), context);
  if (begun) return { recreated: recreatedIn(begun) };
  if (!place.running) {
    const former = abandonNewer ? undefined : await storeLeftOn(scheduler, place, cluster);
    return {
      recreated: await recreate(
        scheduler,
        place,
        { ...source, cluster, requestedBy, withData: true, former },
        context,
      ),
    };
  }
  if (!(await isIndexedOn(scheduler, cluster, place.host)))
    await scheduler.index.change(cluster, () => ({ host: place.host }));
  const operation = restoreInPlace({ id, login: context.login, requestedBy }, cluster, source);
  await enqueue(scheduler, { cluster, host: place.host, operation, digest: digestOfOperation(operation) });
  return { id };
}

export async function recover(
  scheduler: Scheduler,
  input: InputOf<typeof apiVerbs.recover>,
  context: CallContext,
): Promise<Recreated> {
  const { host: _, ...source } = input;
  const { cluster } = source;
  const place = await destination(scheduler, input, true);
  const begun = await awaitOperation(scheduler, cluster, idFor('recover', context), context);
  if (begun) return recreatedIn(begun);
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
