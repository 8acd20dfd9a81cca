// Makes one survivor's data the whole cluster, when etcd has lost its quorum for good.

import { existsSync } from 'node:fs';
import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { replicaVerbs } from '../../../shared/contract/host-replicas.ts';
import type { Rebuilding } from '../../../shared/contract/lineup.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { alone, whyNoServer } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopStack } from '../../../shared/control-plane/members/stop.ts';
import { asIf } from '../../../shared/control-plane/members/supposed.ts';
import {
  beginAnew,
  databaseFileOf,
  dataOf,
  etcd,
  revisionIn,
} from '../../../shared/control-plane/stores/etcd.ts';
import { lastSeenBy, routePeers } from '../../../shared/control-plane/stores/etcd-members.ts';
import { lostData } from '../../../shared/control-plane/stores/lost.ts';
import { newStoreDir } from '../../../shared/host/record/store-dirs.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { isReplicated, otherReplicas, ownReplica, slotOf } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { transfer } from '../backups/cipher.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { finishRoll } from '../roll/finish.ts';
import { setStoreAside, startServing } from './join.ts';
import { isStranded } from './peers.ts';

/** A member that has started without a quorum answers nobody, and locks its file, so a copy of that is read instead. */
async function lastSeenOn(
  slot: Slot,
  etcdutl: string,
  signal: AbortSignal,
): Promise<Omit<Rebuilding, 'dropped'>> {
  const seen = await lastSeenBy(slot).catch(() => undefined);
  if (seen) return seen;
  if (!existsSync(databaseFileOf(slot))) throw lostData(slot, dataOf(slot));
  const copy = slot.sharedFile('etcd.copy');
  try {
    await transfer(databaseFileOf(slot), copy, signal);
    return { revision: await revisionIn(etcdutl, copy, signal) };
  } finally {
    discard(copy);
  }
}

function requireCurrent(record: ClusterRecord): void {
  const { state = 'former' } = ownReplica(record) ?? {};
  if (state === 'serving' || state === 'leaving') return;
  throw new BatonError(
    'WrongPhase',
    `${whyNoServer(record)}, so it may lack the versions and revocations that the data needs: rebuild from another host, or run \`baton restore ${record.name} --local\` on this one`,
  );
}

export async function rebuild(
  cluster: Cluster,
  { call, dryRun }: InputOf<typeof replicaVerbs.rebuild>,
  context: CallContext,
): Promise<Rebuilding> {
  const { host, name } = cluster;
  if (!dryRun && cluster.record.replica?.rebuilt?.call === call) {
    await startServing(cluster, context);
    return cluster.record.replica.rebuilt;
  }
  if (!hasOwnEtcd(slotOf(cluster.record).spec) || !isReplicated(cluster.record))
    throw new BatonError(
      'NotAllowed',
      `${name} does not run Baton's own etcd on several hosts, so it has no quorum to lose`,
    );
  if (!(await isStranded(cluster)))
    throw new BatonError(
      'WrongPhase',
      `the etcd of ${name} has a quorum, so nothing need be lost: take the lost host out of \`hosts\`, and apply the file`,
    );
  requireCurrent(cluster.record);
  const { etcdutl } = await etcd.backupPrograms(host, slotOf(cluster.record).spec, context);
  if (!etcdutl) throw new BatonError('ProgramUnavailable', 'there is no etcdutl');
  const seen = await lastSeenOn(new Slot(cluster), etcdutl.path, context.signal);
  const found = { ...seen, dropped: otherReplicas(cluster.record).map((each) => each.host) };
  if (dryRun) return found;
  await cluster.stopTending('the cluster is being rebuilt');
  await stopStack(cluster, { closeFront: false });
  // The new data goes beside the old, and one write of the record changes over. Until then, a crash changes nothing.
  const [old, dir] = [new Slot(cluster), newStoreDir('etcd')];
  const next = new Slot(asIf(cluster, (record) => ({ ...record, storeDirs: { etcd: dir } })));
  context.note(`rebuilding the etcd of ${name} from revision ${found.revision}`);
  await beginAnew(etcdutl.path, next, databaseFileOf(old), { 'skip-hash-check': true }, context.signal);
  const rebuilt = { ...found, call, backup: dataOf(old) };
  cluster.update((draft) => {
    setStoreAside(draft, dir);
    const replica = alone(draft);
    draft.replica = replica && { ...replica, rebuilt };
  });
  await routePeers(old);
  await cluster.commands.run(() =>
    finishRoll(cluster, { code: 'Cancelled', message: 'the cluster was rebuilt' }),
  );
  await startServing(cluster, context);
  return rebuilt;
}
