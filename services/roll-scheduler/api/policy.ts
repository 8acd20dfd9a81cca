// The part of a cluster file that a host takes without a roll, such as labels, windows and the backup schedule.

import { type ClusterSpec, type Policy, policyOf } from '../../../shared/contract/cluster.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { hasCode } from '../../../shared/system/errors.ts';
import { askHost, type Description } from '../hosts/calls.ts';
import { surveyReplicas } from '../hosts/replicas.ts';
import { spreadPolicy } from '../hosts/spread.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import type { Scheduler } from '../storage.ts';

/** Whether the file names the address which Baton had only guessed. The host notes that, and nothing restarts. */
export const namesGuess = ({ spec: serving, front }: Description, spec: ClusterSpec): boolean =>
  !serving.advertiseAddress && spec.advertiseAddress === front.advertiseAddress;

/** Gives the hosts the file's policy, and then calls `store`, which makes the file the wanted spec. A host may refuse, so it comes first. */
export async function withPolicy(
  scheduler: Scheduler,
  { host, existing, rolls }: { host: string; existing: Description; rolls: boolean },
  spec: ClusterSpec,
  store: () => Promise<void>,
): Promise<void> {
  const { name: cluster } = spec;
  const { spec: serving, lineup } = existing;
  // A roll keeps to the windows that the host has, so new windows are set without waiting for the roll.
  const policy = rolls ? { ...policyOf(serving), windows: spec.windows } : policyOf(spec);
  const isNew = canonicalJson(policy) !== canonicalJson(policyOf(serving));
  const set = async (to: Policy, advertiseAddress?: string): Promise<unknown> =>
    isNew && hasSeveralHosts(lineup)
      ? spreadPolicy(scheduler, cluster, await surveyReplicas(scheduler, cluster, lineup), host, to)
      : askHost(scheduler, host, ['slot-placer', 'update'], { cluster, ...to, advertiseAddress });

  if (isNew || namesGuess(existing, spec)) await set(policy, spec.advertiseAddress);
  await store().catch(async (error) => {
    // A later file has won, and the hosts may have got its policy before this one's.
    if (isNew && hasCode(error, 'Busy', 'Superseded'))
      await set(policyOf((await scheduler.wanted.get(cluster)).value?.spec ?? serving));
    throw error;
  });
}
