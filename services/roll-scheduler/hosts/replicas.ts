// Finds the replicas of a cluster, for whatever needs one that answers, or all of them.

import type { Lineup } from '../../../shared/contract/lineup.ts';
import { fullReplicas, replicaOn, replicasIn } from '../../../shared/contract/lineup.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { failureOf } from '../../../shared/system/errors.ts';
import { within } from '../../../shared/system/time.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import type { Placement, Scheduler } from '../storage.ts';
import type { ReplicaAnswer } from '../tour/state.ts';
import type { Seen, Survey } from '../tour/survey.ts';
import { hostNames, isSilent, isStopped, preferring, replicasOf, serves } from '../tour/survey.ts';
import { askHost } from './calls.ts';

const briefly = { timeoutMs: 15_000, patienceMs: 3000, absenceMs: 0 };

/** The newest lineup that the index has. A cluster that has never had a second host has none. */
export async function lineupOf({ index }: Scheduler, cluster: string): Promise<Lineup | undefined> {
  return (await index.get(cluster)).value?.lineup;
}

/** Whether the index has the cluster on that host, be it only with a front. */
export async function isIndexedOn({ index }: Scheduler, cluster: string, host: string): Promise<boolean> {
  const { value } = await index.get(cluster);
  return value?.host === host || replicaOn(value?.lineup, host) !== undefined;
}

/** The index's entry for a lineup. It names `host` for as long as that serves. */
export function entryFor(lineup: Lineup, host: string): Placement {
  const serving = replicasIn(lineup, 'serving');
  const named = serving.find((each) => each.host === host) ?? serving[0] ?? fullReplicas(lineup)[0];
  return { host: named?.host ?? host, lineup };
}

/** Brings the index up to date with a lineup that `source` has given, unless the cluster has left that host. */
export async function noteLineup(
  { index }: Scheduler,
  cluster: string,
  lineup: Lineup | undefined,
  source: string,
): Promise<void> {
  if (!lineup) return;
  await index.change(cluster, (known) => {
    const isNewer = known?.lineup
      ? known.lineup.id === lineup.id && known.lineup.epoch <= lineup.epoch
      : known?.host === source;
    if (!known || !isNewer || canonicalJson(known.lineup) === canonicalJson(lineup)) return undefined;
    return entryFor(lineup, known.host);
  });
}

export function examine(scheduler: Scheduler, host: string, cluster: string): Promise<ReplicaAnswer> {
  return askHost(scheduler, host, ['slot-placer', 'examine'], { cluster }, briefly).then(
    (report) => ({ report }),
    (error) => ({ failure: failureOf(error) }),
  );
}

/** Asks every replica at once, and keeps the newest lineup that any of them has. */
export async function surveyReplicas(
  scheduler: Scheduler,
  cluster: string,
  known: Lineup,
): Promise<Survey & { lineup: Lineup }> {
  const seen: Survey['seen'] = {};
  const unasked = (of: Lineup): string[] => hostNames(fullReplicas(of)).filter((host) => !seen[host]);
  let lineup = known;
  while (unasked(lineup).length > 0)
    await Promise.all(
      unasked(lineup).map(async (host) => {
        const answer = await examine(scheduler, host, cluster);
        seen[host] = answer;
        const its = answer.report?.lineup;
        if (its?.id === known.id && its.epoch > lineup.epoch) lineup = its;
      }),
    );
  const home = entryFor(lineup, '').host;
  if (lineup !== known) await noteLineup(scheduler, cluster, lineup, home);
  return { home, lineup, seen };
}

/** The replicas of a cluster that has several hosts, as they are now. For any other, no host is asked. */
export async function surveyIfSeveral(
  scheduler: Scheduler,
  cluster: string,
): Promise<(Survey & { lineup: Lineup }) | undefined> {
  const lineup = await lineupOf(scheduler, cluster);
  return hasSeveralHosts(lineup) ? surveyReplicas(scheduler, cluster, lineup) : undefined;
}

/** A host that is silent must not hold up each call, so the first that serves wins once the index's own has had this long. */
const headStartMs = 300;

/** The host to ask about a cluster, if the index has it: a replica that serves, or else one that answers. */
export async function answeringHost(scheduler: Scheduler, cluster: string): Promise<string | undefined> {
  const { value: placed } = await scheduler.index.get(cluster);
  const replicas = fullReplicas(placed?.lineup);
  if (!placed || replicas.length < 2) return placed?.host;
  const looks = replicas.map(async ({ host, state, since }): Promise<Seen> => {
    const answer = await examine(scheduler, host, cluster);
    return { host, since, state: replicaOn(answer.report?.lineup, host)?.state ?? state, ...answer };
  });
  const own = await within(
    looks[hostNames(replicas).indexOf(placed.host)] ?? Promise.resolve(undefined),
    headStartMs,
  );
  if (own && serves(own)) return own.host;
  return Promise.any(
    looks.map((look) => look.then((each) => (serves(each) ? each.host : Promise.reject()))),
  ).catch(async () => {
    const seen = await Promise.all(looks);
    return preferring(
      seen,
      ({ report }) => report,
      isStopped,
      // A host that has lost its replica must not answer for those that may still have the cluster.
      isSilent,
      ({ state }) => state === 'serving',
      ({ host }) => host === placed.host,
    )[0]?.host;
  });
}

/** As `answeringHost`, but of replicas that differ, the one with the oldest version. Such a cluster still needs its roll. */
export async function hindmostHost(scheduler: Scheduler, cluster: string): Promise<string | undefined> {
  const survey = await surveyIfSeveral(scheduler, cluster);
  const [oldest] = (survey ? replicasOf(survey, 'serving') : [])
    .flatMap(({ host, report }) => (report ? { host, version: report.version } : []))
    .sort((a, b) => compareVersions(a.version, b.version));
  return oldest?.host ?? answeringHost(scheduler, cluster);
}
