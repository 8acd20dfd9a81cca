// Starts a replica's member of etcd again, with another version or quota, while the other replicas serve its clients.

import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { replicaVerbs } from '../../../shared/contract/host-replicas.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { syncLineup } from '../../../shared/control-plane/lineup.ts';
import { toolPrograms } from '../../../shared/control-plane/members/programs.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { ensureMember } from '../../../shared/control-plane/members/start.ts';
import { stopMembers } from '../../../shared/control-plane/members/stop.ts';
import { etcdMember } from '../../../shared/control-plane/stores/etcd.ts';
import { quotaFlags, quotaIn } from '../../../shared/control-plane/stores/etcd-quota.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import type { ClusterRecord, Programs } from '../../../shared/host/record.ts';
import { isReplicated, mayServe, memberOf, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { lastingProblem } from '../../../shared/system/time.ts';
import { requireSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { versionProblem } from '../store-change/plan.ts';
import { handOverLead, stepAside } from './aside.ts';
import { awaitHealth, startServing } from './join.ts';

export const standAside = (cluster: Cluster, isAside: true | undefined): void =>
  cluster.update(({ replica }) => Object.assign(replica ?? {}, { isAside }));

async function restartWith(slot: Slot, programs: Programs, signal: AbortSignal): Promise<void> {
  const { cluster, host } = slot;
  cluster.update((draft) => {
    Object.assign(draft.shared.programs, programs);
    // After a crash of ours, a member that hangs as it stops must not pass for one that serves.
    Object.assign(memberOf(draft, 'etcd', undefined) ?? {}, { ready: false });
  });
  await stopMembers(cluster, undefined, ['store']);
  await ensureMember(slot, etcdMember, signal);
  const problem = await lastingProblem(
    () => syncLineup(slot).then(() => undefined),
    host.config.bounds.gate,
    signal,
  );
  if (problem)
    throw new BatonError('GateFailed', withBound(`etcd did not rejoin the others: ${problem}`, 'gate'));
}

/** The programs of the version of etcd that a file names. It throws if the replica's member cannot go there. */
export async function etcdPrograms(
  host: Host,
  { name, shared: { programs } }: ClusterRecord,
  version: string | undefined,
  context: CallContext,
): Promise<Programs> {
  const problem = versionProblem({ kind: 'etcd', version }, programs.etcd?.version);
  if (problem)
    throw new BatonError(
      'VersionSkew',
      `store.version: ${name} runs etcd ${programs.etcd?.version}, and cannot go to ${version}: ${problem}`,
    );
  return version ? toolPrograms(host, 'etcd', context, { version }) : programs;
}

export async function renewStore(
  cluster: Cluster,
  { version, storeQuota }: InputOf<typeof replicaVerbs.renewStore>,
  context: CallContext,
): Promise<void> {
  const { host, name } = cluster;
  const slot = new Slot(cluster);
  if (!hasOwnEtcd(slot.spec) || !isReplicated(cluster.record))
    throw new BatonError('BadRequest', `${name} does not run Baton's own etcd on several hosts`);
  requireSteady(cluster);
  const before = cluster.record.shared.programs;
  const programs = await etcdPrograms(host, cluster.record, version, context);
  cluster.update((draft) => Object.assign(slotOf(draft).spec, { storeQuota }));
  const running = memberOf(cluster.record, 'etcd', undefined);
  if (
    running?.digest === programs.etcd?.digest &&
    quotaIn(running?.args ?? []) === quotaIn(quotaFlags(slot.spec))
  )
    return;
  try {
    standAside(cluster, true);
    await stepAside(cluster);
    await handOverLead(cluster, context.signal);
    await cluster.revival.runFor(context, ({ signal }) =>
      restartWith(slot, programs, signal).catch((error) => {
        cluster.update(({ shared }) => Object.assign(shared.programs, before));
        throw error;
      }),
    );
  } finally {
    standAside(cluster, undefined);
  }
  if (!mayServe(cluster.record)) return;
  await startServing(cluster, context);
  await awaitHealth(cluster, context.signal);
}
