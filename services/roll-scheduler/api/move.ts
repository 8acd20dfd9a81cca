// `baton move`: changes the hosts of the wanted spec, as a file with another `hosts` would.

import { discover } from '../../../shared/bus/discovery.ts';
import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { describeOn } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { pickHost } from '../hosts/pick.ts';
import { listHosts } from '../hosts/placement.ts';
import { surveyIfSeveral } from '../hosts/replicas.ts';
import { hostsOf } from '../operations/changes.ts';
import { isReported } from '../queue/publish.ts';
import type { Scheduler } from '../storage.ts';
import { queueOf } from '../storage.ts';
import { forAnyHost } from '../tour/seats.ts';
import { anchorOf } from '../tour/survey.ts';
import { apply } from './apply.ts';

type Move = typeof apiVerbs.move;

/** The hosts after a move. `from` may be left out if the cluster has only one. */
export function hostsAfterMove(
  cluster: string,
  present: string[],
  from: string | undefined,
  to: string,
): string[] {
  const where = `${cluster} is on ${present.join(', ')}`;
  if (present.includes(to))
    throw new BatonError('BadRequest', `${where} already: name another host with --to`);
  const leaving = from ?? (present.length === 1 ? present[0] : undefined);
  if (!leaving || !present.includes(leaving))
    throw new BatonError('BadRequest', `${where}: name the one that it is to leave with --from`);
  return [...present.filter((host) => host !== leaving), to].sort();
}

/** The host that a new cluster would get, of those that have no replica. */
async function bestHost(
  scheduler: Scheduler,
  { name: cluster, resources }: ClusterSpec,
  present: string[],
): Promise<string> {
  const hosts = await listHosts(scheduler, discover(scheduler.bus, 1000));
  const free = hosts.filter(({ name }) => !present.includes(name));
  if (free.length === 0)
    throw new BatonError(
      'NoRoom',
      `every host has a replica of ${cluster} already: add a host with \`baton up\``,
    );
  return pickHost(free, undefined, resources);
}

export async function move(
  scheduler: Scheduler,
  { cluster, id, from, to: named, force, requestedBy }: InputOf<Move>,
  context: CallContext,
): Promise<OutputOf<Move>> {
  // Another scheduler may have heard this call too.
  const [queued, { value: wanted }] = [
    await queueOf(scheduler, cluster),
    await scheduler.wanted.get(cluster),
  ];
  const ahead = [...queued.map((entry) => entry.id), ...(wanted?.order ? [wanted.order.operation.id] : [])];
  if (ahead.includes(id) || (await isReported(scheduler, cluster, id)))
    return { hosts: wanted?.spec.hosts ?? [] };
  if (ahead[0])
    throw new BatonError('Busy', `${cluster} has roll ${ahead[0]} ahead: move it when that has ended`);

  // If the replicas differ, the spec of an older one would undo the last change.
  const survey = await surveyIfSeveral(scheduler, cluster);
  const host = (survey && anchorOf(survey)?.host) ?? (await hostOf(scheduler, cluster));
  const { spec: serving, state, lineup } = await describeOn(scheduler, host, cluster);
  if (state !== 'running')
    throw new BatonError(
      'ClusterDeleted',
      `${cluster} does not run: \`baton restore ${cluster} --host HOST\` brings it up on another host`,
    );
  const present = hostsOf({ host, lineup });
  const hosts = hostsAfterMove(
    cluster,
    present,
    from,
    named ?? (await bestHost(scheduler, serving, present)),
  );
  const spec = parseInput(clusterSpec, { ...forAnyHost(serving), hosts }, 'BadSpec');
  const flags = { dryRun: false, allowDowngrade: false, repair: false, now: true, force };
  await apply(scheduler, { spec, id, requestedBy, ...flags }, context, 'baton move');
  return { hosts };
}
