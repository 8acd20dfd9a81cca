// What a replica asks of other hosts directly, without NATS.

import { once } from 'node:events';
import { createServer } from 'node:net';
import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { Lineup, Replica, Seat } from '../../../shared/contract/lineup.ts';
import { lineup } from '../../../shared/contract/lineup.ts';
import { minorOf } from '../../../shared/contract/version.ts';
import type { ClusterHandle } from '../../../shared/control-plane/cluster.ts';
import { heed, syncLineup } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { frontEndpoint } from '../../../shared/host/access.ts';
import { actsAs, otherReplicas, servingPeers, slotOf } from '../../../shared/host/record.ts';
import { anyAddress } from '../../../shared/host/relay/binding.ts';
import { batonPaths } from '../../../shared/host/terminator/protocol.ts';
import { Api, using } from '../../../shared/kube/api.ts';
import { whyNoConnection } from '../../../shared/system/connect.ts';

const answerMs = 1500;
const connectMs = 3000;
const beaconMs = 30_000;

function frontOf({ host, record }: ClusterHandle, { address, port }: Seat): Api {
  const endpoint = frontEndpoint(host.layout, record);
  return new Api({ ...endpoint, host: address, port, servername: 'kubernetes' });
}

/** Undefined unless the front answers with success. */
function ask(cluster: ClusterHandle, seat: Seat, path: string): Promise<string | undefined> {
  return using(frontOf(cluster, seat), (api) =>
    api.fetch(path, { signal: AbortSignal.timeout(answerMs) }),
  ).then(
    ({ status, body }) => (status === 200 ? body : undefined),
    () => undefined,
  );
}

export const isHealthy = async (cluster: ClusterHandle, seat: Seat): Promise<boolean> =>
  (await ask(cluster, seat, batonPaths.health)) !== undefined;

async function lineupAt(cluster: ClusterHandle, seat: Seat): Promise<Lineup | undefined> {
  return lineup.safeParse(JSON.parse((await ask(cluster, seat, batonPaths.lineup)) ?? 'null')).data;
}

/** The minor that a replica's server behaves as. */
async function minorAt(cluster: ClusterHandle, seat: Seat): Promise<string | undefined> {
  // A front without a server would answer for another replica.
  if (!(await isHealthy(cluster, seat))) return undefined;
  const { major, minor, emulationMinor = minor } = JSON.parse((await ask(cluster, seat, '/version')) ?? '{}');
  return major && `${major}.${Number.parseInt(emulationMinor, 10)}`;
}

/** Runs short work while none of those fronts has a write under way. A front that does not answer has none to hold. */
export async function whileWritesWait(
  cluster: ClusterHandle,
  seats: Seat[],
  work: () => Promise<void>,
): Promise<void> {
  const fronts = seats.map((seat) => frontOf(cluster, seat));
  try {
    await Promise.allSettled(
      fronts.map(async (api) => (await api.open(batonPaths.hold, { method: 'POST' })).on('error', () => {})),
    );
    await work();
  } finally {
    for (const api of fronts) api.close();
  }
}

const portsOf = ({ port, peerPort }: Seat): number[] => (peerPort ? [port, peerPort] : [port]);

/** The ports of the seats to which this host cannot connect, each with the reason. */
export async function unreachableAmong(seats: Seat[]): Promise<string[]> {
  async function attempt(host: string, port: number): Promise<string[]> {
    const reason = await whyNoConnection(host, port, connectMs);
    return reason ? [`${host}:${port} (${reason})`] : [];
  }
  return (
    await Promise.all(seats.flatMap((seat) => portsOf(seat).map((port) => attempt(seat.address, port))))
  ).flat();
}

/** By cluster, the listeners that stand in for a replica's ports until it has them. */
const beacons = new Map<string, AbortController>();

export function closeBeacons(cluster: string): void {
  beacons.get(cluster)?.abort();
  beacons.delete(cluster);
}

export async function openBeacons(cluster: string, ports: number[]): Promise<void> {
  closeBeacons(cluster);
  const open = new AbortController();
  beacons.set(cluster, open);
  setTimeout(() => open.abort(), beaconMs).unref();
  for (const port of ports) {
    const server = createServer((socket) => socket.destroy()).unref();
    await once(server.listen({ host: anyAddress, port, signal: open.signal }), 'listening');
  }
}

/** Whether every replica that serves stores objects as this one does. */
export async function sharesMinor(cluster: ClusterHandle): Promise<boolean> {
  const minors = await Promise.all(servingPeers(cluster.record).map((each) => minorAt(cluster, each)));
  return minors.every((minor) => minor === minorOf(actsAs(slotOf(cluster.record))));
}

/** A host that has been dropped can no longer read the store, so it learns of that from the others' fronts. */
export async function gossip(cluster: ClusterHandle): Promise<void> {
  const heard = await Promise.all(otherReplicas(cluster.record).map((each) => lineupAt(cluster, each)));
  for (const each of heard) heed(cluster, each);
}

/** A replica that serves on another host, as far as this host can tell. */
export async function healthyPeer(cluster: ClusterHandle): Promise<Replica | undefined> {
  const peers = otherReplicas(cluster.record);
  const healthy = await Promise.all(peers.map((each) => isHealthy(cluster, each)));
  return peers.find((_, at) => healthy[at]);
}

/** Whether Baton's own etcd has no quorum, neither with this host nor without it. */
export async function isStranded(cluster: ClusterHandle): Promise<boolean> {
  const slot = new Slot(cluster);
  const hasQuorum = (): Promise<boolean> =>
    syncLineup(slot).then(
      () => true,
      () => false,
    );
  // Twice, since the first read may have fallen into an election.
  return (
    hasOwnEtcd(slot.spec) && !(await hasQuorum()) && !(await hasQuorum()) && !(await healthyPeer(cluster))
  );
}
