// Makes this host a replica, or brings one that is behind up to date. Its record says `running` from the start:
// a failed start must not stop or erase it, since its member of etcd may have a vote by then.

import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { Lineup, Replica } from '../../../shared/contract/lineup.ts';
import { replicaOn } from '../../../shared/contract/lineup.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { apiserver } from '../../../shared/control-plane/distributions/kubernetes/apiserver.ts';
import { writeSettings } from '../../../shared/control-plane/distributions/settings.ts';
import { awaitFront } from '../../../shared/control-plane/front.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { amend, heed, withState } from '../../../shared/control-plane/lineup.ts';
import { leasePorts } from '../../../shared/control-plane/members/ports.ts';
import { sharedPrograms } from '../../../shared/control-plane/members/programs.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { clearSlot } from '../../../shared/control-plane/members/stop.ts';
import { bringUp, coreMembers, wholeStack } from '../../../shared/control-plane/stack.ts';
import { routePeers } from '../../../shared/control-plane/stores/etcd-members.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { guessAddress } from '../../../shared/host/addresses.ts';
import { offeredAdoption } from '../../../shared/host/adoption.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import { hostName } from '../../../shared/host/name.ts';
import { newStoreDir, storeDirOf, storeTitle } from '../../../shared/host/record/store-dirs.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { backendOf, inState, mayServe, ownReplica, serverOf, slotOf } from '../../../shared/host/record.ts';
import { anyAddress } from '../../../shared/host/relay/binding.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { writeStored } from '../../../shared/system/stored.ts';
import { becomes } from '../../../shared/system/time.ts';
import { reviewFront } from '../keys/revoke.ts';
import { succeedAsReplica } from '../lifecycle/adoption.ts';
import { Cluster } from '../lifecycle/cluster.ts';
import { firstRecord } from '../lifecycle/create.ts';
import { slotFor } from '../lifecycle/slot-config.ts';
import { stop } from '../lifecycle/start-stop.ts';
import { finishRoll } from '../roll/finish.ts';
import { previousDir } from '../roll/previous.ts';
import { openTunnels } from '../roll/tunnels.ts';
import { stepAside } from './aside.ts';
import { unpackManifests } from './manifests.ts';
import type { Parcel } from './parcel.ts';
import { configFrom, takeKeyFiles, unpack } from './parcel.ts';
import { closeBeacons, isHealthy } from './peers.ts';

/** The front needs a server's certificates and flags to forward, also where no server runs. */
export async function dressFront(slot: Slot, signal: AbortSignal): Promise<void> {
  const { cluster, host, record } = slot;
  await cluster.memberTurns.run(`${slot.name}/${apiserver.name}`, async () => {
    if (serverOf(cluster.record)) return;
    await leasePorts(slot, apiserver);
    const unit = await apiserver.prepare(slot, signal);
    writeStored(host.layout.memberUnit(record.name, slot.name, apiserver.name), { ...unit, env: [] });
  });
}

/** The data of an earlier membership is of no use to etcd. It is kept until a finalize, and the new member gets a new directory. */
export function setStoreAside(draft: ClusterRecord, dir = newStoreDir('etcd')): void {
  const { spec } = slotOf(draft);
  if (hasOwnEtcd(spec)) {
    const former = {
      title: storeTitle(spec, draft.shared.programs),
      dirs: { etcd: storeDirOf(draft, 'etcd') },
    };
    draft.formerStores = [...(draft.formerStores ?? []), former];
  }
  draft.storeDirs = { ...draft.storeDirs, etcd: dir };
}

function ownEntryIn({ lineup, config }: Parcel, host: Host, record: ClusterRecord | undefined): Replica {
  const name = hostName(host.layout, host.config);
  const own = replicaOn(lineup, name);
  if (record?.state === 'running' && !record.replica)
    throw new BatonError('Busy', `${record.name} runs on host ${name} by itself`);
  if (
    (record?.replica?.lineup.epoch ?? 0) > lineup.epoch ||
    (own?.state !== 'joining' && own?.state !== 'behind')
  )
    throw new BatonError('Fenced', `the replicas of ${config.spec.name} have changed since this was decided`);
  return own;
}

/** Stops what runs on the old config. A member of etcd that belongs to the lineup goes on voting. */
async function makeWay(cluster: Cluster, opened: Parcel): Promise<void> {
  heed(cluster, opened.lineup);
  if (cluster.record.state !== 'running') return stop(cluster);
  cluster.update(({ replica }) => Object.assign(replica ?? {}, { caughtUpWith: undefined }));
  void cluster.commands.cancel('the replica is catching up');
  await cluster.commands.run(() =>
    finishRoll(cluster, { code: 'Cancelled', message: 'the replica was left behind' }),
  );
  await stepAside(cluster);
  for (const name of ['a', 'b'] as const) await clearSlot(cluster, name);
}

/** Writes the record. `known` is what the host has of the cluster already. */
export async function recordReplica(
  host: Host,
  name: string,
  sealed: string,
  known: Cluster | undefined,
  context: CallContext,
): Promise<Cluster> {
  const opened = await unpack(host, name, sealed);
  const own = ownEntryIn(opened, host, known?.record);
  const isNewSeat = known?.record.replica?.since !== own.since;
  const isNamed =
    own.address !== guessAddress(anyAddress, own.address) || host.config.advertiseAddress === own.address;
  const { config, past } = await configFrom(
    host,
    opened,
    { advertiseAddress: isNamed ? own.address : undefined },
    context,
  );
  const shared = isNewSeat && {
    ...(await storeOf(config.spec).backupPrograms(host, config.spec, context)),
    ...(await sharedPrograms(host, wholeStack(config), config.spec, context, opened.shared)),
  };
  if (isNewSeat) unpackManifests(host, name, opened.manifests);
  if (known) await makeWay(known, opened);
  closeBeacons(name);
  const adoption = isNewSeat ? offeredAdoption(host.layout, name) : known?.record.adoption;
  if (known?.record.state !== 'running')
    await host.ledger.reserveFront(name, anyAddress, own.port, adoption !== undefined);
  if (own.peerPort) await host.ledger.assign(name, [['peers', own.peerPort]]);
  const { lineup, createdAt, recreatedAt, owner, rekeyed } = opened;
  const front = { port: own.port, bindAddress: anyAddress, advertiseAddress: own.address };
  const cluster = known ?? new Cluster(host, inState(firstRecord(host, config, front), 'running'));
  takeKeyFiles(host, opened);
  writeSettings(new Slot(cluster).file(''), opened.settings);
  writeSettings(previousDir(cluster), opened.previousSettings);
  cluster.enter('running', (draft) => {
    if (known && isNewSeat) setStoreAside(draft);
    draft.slots[draft.activeSlot] = { ...slotFor(config, config.programs), ports: slotOf(draft).ports };
    Object.assign(draft.shared.programs, shared);
    Object.assign(draft, {
      id: lineup.id,
      front,
      adoption,
      formerFronts: undefined,
      storage: opened.storage,
      createdAt,
      recreatedAt,
      owner,
      rekeyed,
    });
    Object.assign(draft, { previous: undefined, ...past });
    const heard = draft.replica && draft.replica.lineup.epoch > lineup.epoch ? draft.replica.lineup : lineup;
    draft.replica = { host: own.host, since: own.since, lineup: heard, caughtUpWith: lineup.epoch };
  });
  await reviewFront(cluster);
  return cluster;
}

/** Starts the replica's part of the store. Its server must wait until that has a vote. */
export async function startStore(cluster: Cluster, { signal, note }: CallContext): Promise<void> {
  const slot = new Slot(cluster);
  const store = storeOf(slot.spec).members(slot.spec);
  for (const member of store) if (!cluster.isRunning(recorded(slot, member))) await leasePorts(slot, member);
  await routePeers(slot);
  await dressFront(slot, signal);
  await bringUp(slot, store, signal, note);
}

/** Starts what is down, and waits until the front leads to it. */
export async function startServing(cluster: Cluster, context: CallContext): Promise<void> {
  const slot = new Slot(cluster);
  await cluster.revival.runFor(context, async (call) => {
    await succeedAsReplica(slot, call);
    const hasRivals = slot.record.adoption?.processes.some(isAlive);
    const members = coreMembers(slot.config).filter(({ role }) => role !== 'controller' || !hasRivals);
    if (slot.spec.network?.tunnel && !cluster.isServing(serverOf(slot.record))) await openTunnels(slot, call);
    await bringUp(slot, members, call.signal, call.note);
  });
  await awaitFront(cluster, backendOf(cluster.record), 'switch', context.signal);
}

/** Waits until a load balancer would send clients here. */
export async function awaitHealth(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const own = ownReplica(cluster.record);
  const isUp = async (): Promise<boolean> =>
    own !== undefined && isHealthy(cluster, { ...own, address: loopback });
  if (!(await becomes(isUp, cluster.host.config.bounds.gate, signal)))
    throw new BatonError(
      'GateFailed',
      withBound(`the front of ${cluster.name} on host ${own?.host} does not pass its health check`, 'gate'),
    );
}

export async function serve(cluster: Cluster, context: CallContext): Promise<Lineup> {
  const slot = new Slot(cluster);
  const { host, caughtUpWith = -1 } = cluster.record.replica ?? {};
  try {
    if (!mayServe(cluster.record))
      throw new BatonError(
        'Fenced',
        `the replicas of ${cluster.name} have changed since host ${host} caught up`,
      );
    await startServing(cluster, context);
    const made = await amend(slot, caughtUpWith, (replicas) =>
      ownReplica(cluster.record)?.state === 'serving' ? undefined : withState(replicas, host, 'serving'),
    );
    await awaitHealth(cluster, context.signal);
    return made;
  } finally {
    if (cluster.record.replica?.caughtUpWith === caughtUpWith)
      cluster.update(({ replica }) => Object.assign(replica ?? {}, { caughtUpWith: undefined }));
  }
}
