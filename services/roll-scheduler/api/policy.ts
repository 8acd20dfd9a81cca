// The part of a cluster file that a host takes without a roll, such as labels, windows and the backup schedule.

import { type ClusterSpec, type Policy, policyOf } from '../../../shared/contract/cluster.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { askHost, type Description, describeOn } from '../hosts/calls.ts';
import { surveyReplicas } from '../hosts/replicas.ts';
import { spreadPolicy } from '../hosts/spread.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import type { Scheduler, Wanted } from '../storage.ts';
import { replicasOf, type Survey } from '../tour/survey.ts';
import { vetOn } from './dry-run.ts';

/** Whether the file names the address which Baton had only guessed. The host notes that, and nothing restarts. */
export const namesGuess = ({ spec: serving, front }: Description, spec: ClusterSpec): boolean =>
  !serving.advertiseAddress && spec.advertiseAddress === front.advertiseAddress;

const differ = (a: Policy, b: Policy): boolean => canonicalJson(policyOf(a)) !== canonicalJson(policyOf(b));

/** A roll keeps to the windows that the host has, so new windows are set without waiting for the roll. */
const aheadOfRoll = (serving: ClusterSpec, { windows }: ClusterSpec): Policy => ({
  ...policyOf(serving),
  windows,
});

/** What a host is told also holds for its roll under way, so a file whose roll may have begun gives its whole policy. */
function policyFor(wanted: Wanted | undefined, serving: ClusterSpec): Policy {
  return wanted?.served || wanted?.order
    ? policyOf(wanted.spec)
    : aheadOfRoll(serving, wanted?.spec ?? serving);
}

/** A replica that refused the policy after another had taken it would be kept from serving, so each is asked first. */
export async function vetPolicy(
  scheduler: Scheduler,
  survey: Survey,
  spec: ClusterSpec,
  context: CallContext,
): Promise<void> {
  for (const { host } of replicasOf(survey).filter(({ report }) => report))
    await vetOn(scheduler, host, spec, true, context).catch((error) => {
      if (hasCode(error, 'BadSpec')) throw new BatonError('BadSpec', `on host ${host}: ${messageOf(error)}`);
    });
}

/**
 * Gives the hosts the file's policy, which they may refuse, and then calls `store` to make the file the wanted spec.
 * Two calls can reach the hosts in another order than they reach the wanted spec, so both look again afterwards.
 */
export async function withPolicy(
  scheduler: Scheduler,
  {
    host,
    existing,
    rolls,
    isUneven,
  }: { host: string; existing: Description; rolls: boolean; isUneven: boolean },
  spec: ClusterSpec,
  store: () => Promise<boolean>,
): Promise<void> {
  const { name: cluster } = spec;
  const { spec: serving, lineup } = existing;
  const policy = rolls ? aheadOfRoll(serving, spec) : policyOf(spec);
  const isNew = isUneven || differ(policy, serving);
  const set = async (to: Policy, advertiseAddress?: string): Promise<unknown> =>
    isNew && hasSeveralHosts(lineup)
      ? spreadPolicy(scheduler, cluster, await surveyReplicas(scheduler, cluster, lineup), host, to)
      : askHost(scheduler, host, ['slot-placer', 'update'], { cluster, ...to, advertiseAddress });

  async function giveWay(followed?: number): Promise<void> {
    const { value, revision } = await scheduler.wanted.get(cluster);
    if (revision === followed) return;
    await set(policyFor(value, serving));
    await giveWay(revision);
  }

  if (isNew || namesGuess(existing, spec)) await set(policy, spec.advertiseAddress);
  const stands = await store().catch(async (error) => {
    if (isNew && hasCode(error, 'Busy', 'Superseded')) await giveWay();
    throw error;
  });
  if (stands && isNew && !rolls && differ(policy, (await describeOn(scheduler, host, cluster)).spec))
    await set(policy);
}
