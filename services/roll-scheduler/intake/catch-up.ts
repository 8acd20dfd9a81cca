// Looks after the clusters that have several hosts: a replica that is behind catches up, and all know the same credentials.

import type { Written } from '../../../shared/bus/bucket.ts';
import type { Lineup } from '../../../shared/contract/lineup.ts';
import { ownLogin } from '../../../shared/contract/login.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { surveyIfSeveral } from '../hosts/replicas.ts';
import { gatherCredentials, spreadCredentials } from '../hosts/spread.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import { isReported } from '../queue/publish.ts';
import { enqueue } from '../queue/queue.ts';
import type { Placement, Scheduler } from '../storage.ts';
import { queueOf } from '../storage.ts';
import type { Survey } from '../tour/survey.ts';
import { anchorOf, hostNames, replicasOf } from '../tour/survey.ts';

const lookMs = 5000;
const longestPauseMs = 600_000;

/** When to try again after a catch-up has failed, and how often it has. */
interface Tries {
  /** Stands for the lineup and the replicas that are to catch up, so one that returns waits out no other's pause. */
  series: string;
  count: number;
  notBefore: number;
}

export async function queueCatchUp(
  scheduler: Scheduler,
  cluster: string,
  survey: Survey & { lineup: Lineup },
  before: Tries | undefined,
): Promise<Tries | undefined> {
  const behind = hostNames(replicasOf(survey, 'behind').filter(({ report }) => report));
  const anchor = anchorOf(survey);
  if (behind.length === 0 || !anchor) return before;
  const series = `catch-up-${survey.lineup.epoch}-${digestOf(behind.join()).slice(-6)}`;
  const known = before?.series === series ? before : undefined;
  const isQueued = (await queueOf(scheduler, cluster)).some(({ id }) => id.startsWith('catch-up-'));
  if (isQueued || performance.now() < (known?.notBefore ?? 0)) return before;
  // Every scheduler derives the same ids, so each try is made once.
  let count = known?.count ?? 0;
  while (await isReported(scheduler, cluster, `${series}-${count + 1}`)) count++;
  if (known && count > known.count) {
    const pauseMs = Math.min(lookMs * 2 ** (count - 1), longestPauseMs);
    return { series, count, notBefore: performance.now() + pauseMs };
  }
  const operation = {
    id: `${series}-${count + 1}`,
    kind: 'catchUp',
    options: {},
    login: ownLogin,
    requestedBy: 'baton',
    reason: `the replica on ${behind.join(' and ')} has missed a change`,
  } as const;
  const order = { cluster, host: anchor.host, operation, digest: digestOfOperation(operation) };
  await enqueue(scheduler, order, { pressing: true });
  return { series, count, notBefore: 0 };
}

export async function keepReplicas(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  /** The clusters that have several hosts. The index is watched, so that the others cost nothing. */
  const several = new Map<string, Tries | undefined>();
  const warn = (cluster: string, error: unknown): void =>
    scheduler.log.warn({ cluster }, `its replicas could not be checked: ${messageOf(error)}`);
  const notice = (placement: Written<Placement>): void => {
    const cluster = placement.key;
    try {
      if (!placement.mayHave('lineup') || !hasSeveralHosts(placement.value?.lineup)) several.delete(cluster);
      else if (!several.has(cluster)) several.set(cluster, undefined);
    } catch (error) {
      warn(cluster, error);
    }
  };
  const look = async (cluster: string): Promise<void> => {
    const survey = await surveyIfSeveral(scheduler, cluster);
    if (!survey) return void several.delete(cluster);
    several.set(cluster, await queueCatchUp(scheduler, cluster, survey, several.get(cluster)));
    const source = anchorOf(survey)?.host;
    if (source && (await gatherCredentials(scheduler, cluster, survey, source)))
      await spreadCredentials(scheduler, cluster, survey.lineup, source);
  };

  const { entries, revision } = await scheduler.index.all();
  entries.forEach(notice);
  const ended = new AbortController();
  const until = AbortSignal.any([signal, ended.signal]);
  const lookAtEach = async (): Promise<void> => {
    while (!until.aborted) {
      await Promise.all(
        [...several.keys()].map((cluster) => look(cluster).catch((error) => warn(cluster, error))),
      );
      await sleep(lookMs, until).catch(() => {});
    }
  };
  await Promise.all([
    lookAtEach(),
    scheduler.index.watch(signal, notice, revision).finally(() => ended.abort()),
  ]);
}
