// Gives every replica what changes without a roll: credentials, revocations and the policy.

import type { Policy } from '../../../shared/contract/cluster.ts';
import type { Lineup } from '../../../shared/contract/lineup.ts';
import { replicaOn, replicasIn } from '../../../shared/contract/lineup.ts';
import { BatonError, failureOf, hasCode, messageOf } from '../../../shared/system/errors.ts';
import type { Scheduler } from '../storage.ts';
import { quorumGuard } from '../tour/guards.ts';
import type { Survey } from '../tour/survey.ts';
import { differIn, hostNames, isLiving, noAnchor, replicasOf } from '../tour/survey.ts';
import { askHost } from './calls.ts';
import { noteLineup, surveyReplicas } from './replicas.ts';

type Surveyed = Survey & { lineup: Lineup };

const patiently = { timeoutMs: 30_000, patienceMs: 3000, absenceMs: 0 };
const mostTries = 5;

async function handOver(scheduler: Scheduler, cluster: string, from: string, to: string): Promise<void> {
  const { parcel } = await askHost(scheduler, from, ['slot-placer', 'pack'], { cluster, to }, patiently);
  await askHost(scheduler, to, ['slot-placer', 'receive'], { cluster, parcel }, patiently);
}

/** Runs `work` for each host at once, and returns those for which it failed. */
async function missedBy(
  { log }: Scheduler,
  cluster: string,
  hosts: string[],
  work: (host: string) => Promise<unknown>,
): Promise<string[]> {
  const attempt = (host: string): Promise<string[]> =>
    work(host).then(
      () => [],
      (error) => {
        log.warn({ cluster, host }, `a change did not reach this replica: ${messageOf(error)}`);
        return [host];
      },
    );
  return (await Promise.all(hosts.map(attempt))).flat();
}

/** Gives the credentials and revocations of `from` to the other hosts, former ones too. Returns those that lack them. */
export function spreadCredentials(
  scheduler: Scheduler,
  cluster: string,
  lineup: Lineup,
  from: string,
): Promise<string[]> {
  const others = hostNames(lineup.replicas).filter((host) => host !== from);
  return missedBy(scheduler, cluster, others, (host) => handOver(scheduler, cluster, from, host));
}

/** If the serving replicas know of different credentials, gives `to` those of all. Returns whether they did. */
export async function gatherCredentials(
  scheduler: Scheduler,
  cluster: string,
  survey: Survey,
  to: string,
): Promise<boolean> {
  if (!differIn(survey, ({ credentials }) => credentials)) return false;
  const others = hostNames(replicasOf(survey, 'serving').filter(({ host, report }) => report && host !== to));
  await missedBy(scheduler, cluster, others, (host) => handOver(scheduler, cluster, host, to));
  return true;
}

/** A replica can be held back until it has caught up. A host that is on its way in or out is dropped instead. */
async function shutOutOne(
  scheduler: Scheduler,
  cluster: string,
  survey: Surveyed,
  host: string,
): Promise<Lineup> {
  const { lineup } = survey;
  const state = replicaOn(lineup, host)?.state;
  if (!state) return lineup;
  const anchor = replicasOf(survey, 'serving').find((each) => isLiving(each) && each.host !== host);
  if (!anchor) throw new BatonError('NoQuorum', noAnchor(survey, cluster).message);
  const amendment = { cluster, epoch: lineup.epoch, host };
  if (state === 'serving' || state === 'behind')
    return askHost(scheduler, anchor.host, ['slot-placer', 'markBehind'], amendment, patiently);
  // A host that is on its way in or out may have a vote.
  const held =
    state !== 'former' &&
    quorumGuard(await surveyReplicas(scheduler, cluster, lineup), { verb: 'remove', host });
  if (held && held.is === 'wait') throw new BatonError(held.failure.code, held.failure.message);
  return askHost(
    scheduler,
    anchor.host,
    ['slot-placer', 'expel'],
    { ...amendment, keepsFront: false },
    patiently,
  );
}

/**
 * Keeps the hosts that have missed a change from serving without it. A replica that is behind counts as one of them,
 * since it may be catching up with what was packed before the change.
 */
export async function shutOut(
  scheduler: Scheduler,
  cluster: string,
  before: Surveyed,
  missed: string[],
): Promise<void> {
  let survey = before;
  for (const host of new Set([...missed, ...hostNames(replicasIn(before.lineup, 'behind'))])) {
    for (let tries = 1; ; tries++) {
      try {
        survey = { ...survey, lineup: await shutOutOne(scheduler, cluster, survey, host) };
        break;
      } catch (error) {
        if (hasCode(error, 'Fenced') && tries < mostTries)
          survey = await surveyReplicas(scheduler, cluster, survey.lineup);
        else
          throw new BatonError(
            failureOf(error).code,
            `the change has not reached host ${host}, which could not be kept from serving without it, so run this again: ${messageOf(error)}`,
          );
      }
    }
    const { lineup } = survey;
    await noteLineup(scheduler, cluster, lineup, survey.home);
    // It also learns this from the store, and from the other hosts.
    askHost(scheduler, host, ['slot-placer', 'follow'], { cluster, lineup }, patiently).catch(() => {});
  }
}

/** The first replica may refuse the policy, and then none has it. */
export async function spreadPolicy(
  scheduler: Scheduler,
  cluster: string,
  survey: Surveyed,
  first: string,
  policy: Policy,
): Promise<void> {
  const update = (host: string): Promise<unknown> =>
    askHost(scheduler, host, ['slot-placer', 'update'], { cluster, ...policy }, patiently);
  await update(first);
  const others = hostNames(replicasOf(survey, 'serving', 'joining')).filter((host) => host !== first);
  await shutOut(scheduler, cluster, survey, await missedBy(scheduler, cluster, others, update));
}
