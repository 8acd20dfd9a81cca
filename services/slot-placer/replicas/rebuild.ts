// Makes one survivor's data the whole cluster, when etcd has lost its quorum for good.

import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { Rebuilding, replicaVerbs } from '../../../shared/contract/host-replicas.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { alone, syncLineup, whyNoServer } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopStack } from '../../../shared/control-plane/members/stop.ts';
import { asIf } from '../../../shared/control-plane/members/supposed.ts';
import { beginAnew, databaseFileOf, dataOf, etcd } from '../../../shared/control-plane/stores/etcd.ts';
import { lastSeenBy, routePeers } from '../../../shared/control-plane/stores/etcd-members.ts';
import { newStoreDir } from '../../../shared/host/record/store-dirs.ts';
import { isReplicated, otherReplicas, slotOf } from '../../../shared/host/record.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { finishRoll } from '../roll/finish.ts';
import { setStoreAside, startServing } from './join.ts';

async function requireStranded(slot: Slot): Promise<void> {
  const { name } = slot.record;
  if (!hasOwnEtcd(slot.spec) || !isReplicated(slot.record))
    throw new BatonError(
      'NotAllowed',
      `${name} does not run Baton's own etcd on several hosts, so it has no quorum to lose`,
    );
  // Twice, since the first read may have fallen into an election.
  const hasQuorum = (): Promise<boolean> =>
    syncLineup(slot).then(
      () => true,
      () => false,
    );
  if ((await hasQuorum()) || (await hasQuorum()))
    throw new BatonError(
      'WrongPhase',
      `the etcd of ${name} has a quorum, so nothing need be lost: take the lost host out of \`hosts\`, and apply the file`,
    );
  const why = whyNoServer(slot.record);
  if (why)
    throw new BatonError(
      'WrongPhase',
      `${why}, so it may lack the versions and keys that the data needs: rebuild from another host, or restore a backup`,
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
  await requireStranded(new Slot(cluster));
  const seen = await lastSeenBy(new Slot(cluster)).catch((error) => {
    throw new BatonError(
      'NotAnswering',
      `the member of etcd on this host does not answer: ${messageOf(error)}`,
    );
  });
  const found = { ...seen, dropped: otherReplicas(cluster.record).map((each) => each.host) };
  if (dryRun) return found;
  const { etcdutl } = await etcd.backupPrograms(host, slotOf(cluster.record).spec, context);
  if (!etcdutl) throw new BatonError('ProgramUnavailable', 'there is no etcdutl');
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
