// `baton rebuild`: makes one survivor's data the whole cluster, after Baton's own etcd has lost its quorum.

import type { apiVerbs } from '../../../shared/contract/api.ts';
import { replicaOn } from '../../../shared/contract/lineup.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { askHost, fetchOptions } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { isIndexedOn, lineupOf } from '../hosts/replicas.ts';
import { hostsOf } from '../operations/changes.ts';
import { isReported } from '../queue/publish.ts';
import { enqueue } from '../queue/queue.ts';
import type { Scheduler } from '../storage.ts';
import { queueOf } from '../storage.ts';

type Rebuild = typeof apiVerbs.rebuild;

export async function rebuild(
  scheduler: Scheduler,
  { cluster, from, id, dryRun, requestedBy }: InputOf<Rebuild>,
  context: CallContext,
): Promise<OutputOf<Rebuild>> {
  const isBegun = (await queueOf(scheduler, cluster)).some((entry) => entry.id === id);
  if (isBegun || (await isReported(scheduler, cluster, id))) return { id };
  const host = await hostOf(scheduler, cluster);
  const lineup = await lineupOf(scheduler, cluster);
  const hosts = hostsOf({ host, lineup });
  if (!(await isIndexedOn(scheduler, cluster, from)))
    throw new BatonError(
      'BadRequest',
      `${cluster} is on ${hosts.join(', ')}, and has no replica on host ${from}`,
    );
  // A host that was down when it missed a change may never have heard of that.
  if (replicaOn(lineup, from)?.state === 'behind')
    throw new BatonError(
      'WrongPhase',
      `the replica of ${cluster} on host ${from} has missed a change, so it may lack the versions and revocations that the data needs: rebuild from another host, or run \`baton restore ${cluster} --local\` on that one`,
    );
  // The dry run makes every check, so that a refusal comes before anything in the queue gives way.
  const input = { cluster, call: id, dryRun: true };
  const foreseen = await askHost(
    scheduler,
    from,
    ['slot-placer', 'rebuild'],
    input,
    fetchOptions(scheduler, context),
  );
  if (dryRun) return { foreseen };
  const operation = {
    id,
    login: context.login,
    requestedBy,
    reason: 'baton rebuild',
    kind: 'rebuild',
    from,
  } as const;
  await enqueue(scheduler, { cluster, host: from, operation, digest: digestOfOperation(operation) });
  return { id, foreseen };
}
