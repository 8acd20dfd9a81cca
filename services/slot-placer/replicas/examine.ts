// One replica, as the scheduler needs to see it before it decides on a step.

import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { ReplicaReport } from '../../../shared/contract/host-replicas.ts';
import { fullReplicas } from '../../../shared/contract/lineup.ts';
import { syncLineup, whyNoServer } from '../../../shared/control-plane/lineup.ts';
import { isOurs } from '../../../shared/control-plane/members/leases.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { membershipOf } from '../../../shared/control-plane/stores/etcd-members.ts';
import { quotaIn } from '../../../shared/control-plane/stores/etcd-quota.ts';
import { unreadiness } from '../../../shared/host/access.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { keepsStore, mayServe, memberOf, serverOf, slotOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { readLease } from '../../../shared/kube/objects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { within } from '../../../shared/system/time.ts';
import { isSteady } from '../backups/take.ts';
import { oldKeyUseOf } from '../keys/dependents.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { credentialsDigestOf, essenceOf, policyDigestOf } from './essence.ts';

/** An election takes up to 2 s. */
const lookMs = 3000;

const attempt = <T>(work: () => Promise<T>): Promise<T | undefined> =>
  within(
    Promise.resolve()
      .then(work)
      .catch(() => undefined),
    lookMs,
  );

async function etcdOf(slot: Slot): Promise<ReplicaReport['etcd']> {
  const member = memberOf(slot.record, 'etcd', undefined);
  if (!member) return undefined;
  return {
    ...(await membershipOf(slot)),
    version: slot.program('etcd').version,
    quotaBytes: quotaIn(member.args),
  };
}

async function serverOn(slot: Slot): Promise<{ problem?: string; leads: boolean }> {
  const { cluster, record } = slot;
  if (!mayServe(record) || !cluster.isServing(serverOf(record)))
    return {
      problem: whyNoServer(record) ?? record.trouble?.failure.message ?? 'its server is not running',
      leads: false,
    };
  const signal = AbortSignal.timeout(lookMs);
  return using(slot.api(), async (api) => {
    const [problem, ...leases] = await Promise.all([
      unreadiness(api, slot.config, signal),
      ...record.members.flatMap(({ lease }) => (lease ? readLease(api, lease, signal) : [])),
    ]);
    return { problem, leads: leases.some((lease) => isOurs(lease?.spec?.holderIdentity)) };
  }).catch((error) => ({ problem: `its server does not answer: ${messageOf(error)}`, leads: false }));
}

export async function examine(cluster: Cluster): Promise<ReplicaReport> {
  const slot = new Slot(cluster);
  const [hasStore = false, server, oldKeyUse] = await Promise.all([
    attempt(async () => keepsStore(cluster.record) && syncLineup(slot).then(() => true)),
    serverOn(slot),
    attempt(() => oldKeyUseOf(slot)),
  ]);
  // After the consistent read, so that this member has applied every change of members.
  const etcd = await attempt(() => etcdOf(slot));
  const { replica, changedAt, roll } = cluster.record;
  return {
    lineup: replica?.lineup,
    ...server,
    hasStore,
    runsEtcd: cluster.isRunning(memberOf(cluster.record, 'etcd', undefined)),
    etcd,
    version: new Slot(cluster).spec.version,
    essence: essenceOf(new Slot(cluster)),
    changedAt,
    policy: policyDigestOf(new Slot(cluster)),
    credentials: credentialsDigestOf(slot),
    oldKeyUse,
    roll: isSteady(cluster.record) ? undefined : roll?.id,
  };
}

/** The cluster's file, as this replica would write it. */
export function describedSpec(record: ClusterRecord): ClusterSpec {
  const { spec } = slotOf(record);
  if (!record.replica) return spec;
  const hosts = fullReplicas(record.replica.lineup).map(({ host }) => host);
  if (hosts.length > 1) return { ...spec, host: undefined, hosts, advertiseAddress: undefined };
  return { ...spec, host: spec.host && hosts[0] };
}
