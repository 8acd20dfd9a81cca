// `baton delete --purge --host` for one of several hosts. The lineup keeps the host, and the next apply has it join anew.

import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost, describeOn, type HostCallOptions } from '../hosts/calls.ts';
import { surveyIfSeveral } from '../hosts/replicas.ts';
import type { Scheduler } from '../storage.ts';
import { keepsQuorum } from '../tour/quorum.ts';
import { hostNames, isLiving, isSilent, replicasOf, type Survey, troubleOf } from '../tour/survey.ts';

/** Only a replica that has lost its store may go like this, and only while the others can do without it. */
function requireDispensable(survey: Survey, cluster: string, host: string): void {
  const replica = replicasOf(survey, 'serving', 'behind').find((each) => each.host === host);
  if (!replica || isLiving(replica))
    throw new BatonError(
      'Busy',
      `host ${host} is one of several that run ${cluster}: take it out of \`hosts\` and run \`baton finalize ${cluster}\` first, or purge the whole cluster without --host`,
    );
  if (isSilent(replica)) throw new BatonError(replica.failure?.code ?? 'Unreachable', troubleOf(replica));
  const others = replicasOf(survey).filter((each) => each.host !== host);
  const living = others.filter(isLiving);
  // Its member keeps its vote until the next apply, like one that restarts.
  const isSpared = living
    .flatMap(({ report }) => report?.etcd ?? [])
    .every(({ voters }) => keepsQuorum({ voters, living: hostNames(living) }, { verb: 'restart', host }));
  if (isSpared && living.some(({ state }) => state === 'serving')) return;
  const troubles = others.filter((each) => !isLiving(each)).map((each) => `; ${troubleOf(each)}`);
  throw new BatonError(
    'NoQuorum',
    `${cluster} may need the data on host ${host}, since its other replicas do not serve without it${troubles.join('')}. Bring those back first`,
  );
}

export async function purgeReplica(
  scheduler: Scheduler,
  { cluster, host }: { cluster: string; host: string },
  options: HostCallOptions,
): Promise<void> {
  // Read first, so that a purge which comes late cannot reach the replica that has taken this one's place.
  const found = await describeOn(scheduler, host, cluster, options).catch((error) =>
    hasCode(error, 'UnknownCluster', 'Moved') ? undefined : Promise.reject(error),
  );
  const survey = await surveyIfSeveral(scheduler, cluster);
  if (!survey) throw new BatonError('Busy', `the hosts of ${cluster} have just changed: run this again`);
  requireDispensable(survey, cluster, host);
  const input = { cluster, purge: true, incarnation: found?.incarnation };
  await askHost(scheduler, host, ['slot-placer', 'delete'], input, options).catch(
    (error) => hasCode(error, 'UnknownCluster') || Promise.reject(error),
  );
}
