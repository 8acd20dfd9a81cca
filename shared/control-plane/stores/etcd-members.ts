// Baton's own etcd on several hosts. Each member listens on loopback, and the relay brings its peers to it.

import { hasOwnEtcd } from '../../contract/cluster.ts';
import type { Membership, Seat } from '../../contract/lineup.ts';
import { fullReplicas } from '../../contract/lineup.ts';
import { hostName } from '../../host/name.ts';
import { isReplicated, ownReplica, peerRoute } from '../../host/record.ts';
import { anyAddress } from '../../host/relay/binding.ts';
import { encode, fieldOf, fieldsIn, numberOf, withRawNumber } from '../../kube/protobuf.ts';
import { BatonError } from '../../system/errors.ts';
import { loopback } from '../../system/ports.ts';
import { timestamp } from '../../system/time.ts';
import type { Flags } from '../distributions/command-line.ts';
import type { Slot } from '../members/slot.ts';
import { withStore } from './grpc.ts';

export const peerUrlOf = ({ address, peerPort }: Seat): string => `https://${address}:${peerPort}`;

/** Calls the member on this host. */
export const askEtcd = async (
  slot: Slot,
  method: string,
  request?: Buffer,
  signal?: AbortSignal,
): Promise<Buffer> =>
  withStore(slot, `https://${loopback}:${slot.port('etcd')}`, (call) => call(method, request, signal));

/** A member's id is too large for a number, so it stays as etcd has spelt it. */
export const idAt = (message: Buffer | undefined, wanted: number): Buffer =>
  (message && fieldsIn(message).find(({ field }) => field === wanted)?.value) ?? Buffer.alloc(0);

export const naming = (id: Buffer, more = encode({})): Buffer => withRawNumber(more, 1, id);

interface Listed {
  id: Buffer;
  url: string;
  /** A member that the lineup lacks goes by its URL. */
  host: string;
  isLearner: boolean;
}

/** As this host's member knows them, which needs no quorum. */
async function listed(slot: Slot): Promise<Listed[]> {
  const { replica } = slot.record;
  const list = await askEtcd(slot, 'Cluster/MemberList');
  const own = idAt(fieldOf(list, 1), 2);
  return fieldsIn(list)
    .filter(({ field }) => field === 2)
    .map(({ value }) => {
      const [id, url] = [idAt(value, 1), String(fieldOf(value, 3))];
      const known = fullReplicas(replica?.lineup).find((each) => peerUrlOf(each) === url);
      const host = id.equals(own) ? hostName(slot.host.layout, slot.host.config) : (known?.host ?? url);
      return { id, url, host, isLearner: numberOf(value, 5) === 1 };
    });
}

const memberOn = async (slot: Slot, host: string): Promise<Listed | undefined> =>
  (await listed(slot)).find((each) => each.host === host);

export async function membershipOf(slot: Slot): Promise<Membership> {
  const [members, status] = await Promise.all([listed(slot), askEtcd(slot, 'Maintenance/Status')]);
  const hostsOf = (learners: boolean): string[] =>
    members.flatMap(({ host, isLearner }) => (isLearner === learners ? host : [])).sort();
  const leader = members.find(({ id }) => id.equals(idAt(status, 4)))?.host;
  return { voters: hostsOf(false), learners: hostsOf(true), leader };
}

/** A member that has been alone is known by a port on loopback, at which no other host could find it. */
export async function publishPeerUrl(slot: Slot, own: Seat): Promise<void> {
  const found = await memberOn(slot, own.host);
  if (found && found.url !== peerUrlOf(own))
    await askEtcd(slot, 'Cluster/MemberUpdate', naming(found.id, encode({ 2: peerUrlOf(own) })));
}

/** A learner has no vote, so it cannot cost the quorum. */
export async function addLearner(slot: Slot, seat: Seat): Promise<void> {
  if (!(await memberOn(slot, seat.host)))
    await askEtcd(slot, 'Cluster/MemberAdd', encode({ 1: peerUrlOf(seat), 2: 1 }));
}

/** etcd refuses until the learner has nearly all of the log. */
export async function promoteLearner(slot: Slot, host: string): Promise<void> {
  const found = await memberOn(slot, host);
  if (!found) throw new BatonError('WrongPhase', `etcd has no member on host ${host}`);
  if (found.isLearner) await askEtcd(slot, 'Cluster/MemberPromote', naming(found.id));
}

export async function removeMember(slot: Slot, host: string): Promise<void> {
  const found = await memberOn(slot, host);
  if (found) await askEtcd(slot, 'Cluster/MemberRemove', naming(found.id));
}

/** Only the leader takes this. A write that is under way as the leader changes can be lost. */
export async function moveLeader(slot: Slot, host: string, signal: AbortSignal): Promise<void> {
  const found = await memberOn(slot, host);
  if (found) await askEtcd(slot, 'Maintenance/MoveLeader', naming(found.id), signal);
}

/** Keeps the route from the other members open for as long as there are any. */
export async function routePeers(slot: Slot): Promise<void> {
  const { host, record, spec } = slot;
  const route = peerRoute(record.name);
  const [own, open] = [ownReplica(record), await host.relay.find(route)];
  const port = hasOwnEtcd(spec) && isReplicated(record) && own?.state !== 'former' && own?.peerPort;
  if (!port) return void (open && (await host.relay.send('close', { route })));
  if (open?.port !== port) await host.relay.send('open', { route, address: anyAddress, port });
  const backend = `${loopback}:${slot.port('etcdPeer')}`;
  if (open?.backend !== backend) await host.relay.send('set', { route, backend });
}

/** The flags with which a member that has no data yet finds the others. etcd ignores them once it has data. */
export function joiningFlags({ record }: Slot): Flags | undefined {
  const own = ownReplica(record);
  if (own?.state !== 'joining') return undefined;
  const members = fullReplicas(record.replica?.lineup).map(
    (each) => `${each.host === own.host ? 'baton' : `host-${each.host}`}=${peerUrlOf(each)}`,
  );
  return {
    'initial-advertise-peer-urls': peerUrlOf(own),
    'initial-cluster': members.join(),
    'initial-cluster-state': 'existing',
  };
}

/** How far this member's own data goes, which it can say without a quorum. */
export async function lastSeenBy(slot: Slot): Promise<{ revision: number; lastWriteAt?: string }> {
  const lease = encode({ 1: '/registry/leases/kube-system/kube-controller-manager', 7: 1 });
  const answer = await askEtcd(slot, 'KV/Range', lease);
  const stored = fieldOf(fieldOf(answer, 2), 5);
  // The object follows four magic bytes, unless it is encrypted. Its spec has the time of the last renewal.
  const object = stored?.subarray(0, 4).toString() === 'k8s\0' ? fieldOf(stored.subarray(4), 2) : undefined;
  const seconds = numberOf(fieldOf(fieldOf(object, 2), 4), 1);
  return {
    revision: numberOf(fieldOf(answer, 1), 3) ?? 0,
    lastWriteAt: seconds ? timestamp(1000 * seconds) : undefined,
  };
}
