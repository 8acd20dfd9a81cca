import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import type { Roster } from '../hosts/roster.ts';
import { indexedHost, type Scheduler } from '../storage.ts';
import { surveyHosts } from './status.ts';

type Delete = typeof apiVerbs.delete;

/** Stops a cluster, or purges it. A purge on a named host leaves alone the cluster of that name on any other. */
export async function deleteCluster(
  scheduler: Scheduler,
  roster: Roster,
  { cluster, purge }: InputOf<Delete>,
): Promise<OutputOf<Delete>> {
  const {
    index,
    config: { bounds },
  } = scheduler;
  const named = typeof purge === 'object' ? purge.host : undefined;
  const host = named ?? (await hostOf(scheduler, cluster));
  const isHome = (await indexedHost(scheduler, cluster)) === host;
  const options = {
    timeoutMs: bounds.wait,
    bound: 'wait',
    patienceMs: bounds.hostSilence,
    patienceBound: 'hostSilence',
    absenceMs: isHome ? undefined : 1000,
  } as const;
  await askHost(
    scheduler,
    host,
    ['slot-placer', 'delete'],
    { cluster, purge: purge !== false },
    options,
  ).catch((error) => {
    if (!purge || !hasCode(error, 'UnknownCluster')) throw error;
    // At its home, an earlier try got as far as the host.
    if (named && !isHome)
      throw new BatonError('UnknownCluster', `host ${host} stores nothing of "${cluster}"`);
  });
  if (!purge) return {};
  if ((await indexedHost(scheduler, cluster)) === host) await index.delete(cluster);
  const stored = (await surveyHosts(scheduler, roster, undefined)).flatMap((each) => each.stored ?? []);
  return { stored: stored.filter((each) => each.cluster === cluster) };
}
