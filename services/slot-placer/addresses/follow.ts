// An address that Baton has guessed follows the host. That takes no roll, so it needs no NATS.

import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { guessAddress, isGuessed } from '../../../shared/host/addresses.ts';
import {
  type ClusterRecord,
  frontsOf,
  moveFront,
  otherReplicas,
  serverOf,
} from '../../../shared/host/record.ts';
import { hostAddresses } from '../../../shared/system/addresses.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { stopOutdatedExtras } from './dependants.ts';

function addressToAdvertise(record: ClusterRecord): string {
  const { bindAddress, advertiseAddress } = record.front;
  // Other hosts know a replica by its address.
  if (!isGuessed(record) || otherReplicas(record).length > 0) return advertiseAddress;
  const { lostGuess } = record;
  // Nodes still know the first guess.
  if (lostGuess && hostAddresses().includes(lostGuess)) return guessAddress(bindAddress, lostGuess);
  // A second guess may have been made while only a bridge was up, so it gives way to the host's first address.
  return guessAddress(bindAddress, advertiseAddress, lostGuess !== undefined);
}

function ownAddressesOf(record: ClusterRecord): string[] {
  const seen = [...(record.ownAddresses ?? []), ...hostAddresses()];
  const used = frontsOf(record).flatMap((each) => [each.bindAddress, each.advertiseAddress]);
  return [...new Set(used)].filter((each) => seen.includes(each));
}

const hasMoved = (record: ClusterRecord): boolean =>
  addressToAdvertise(record) !== record.front.advertiseAddress;

const hasNewAddresses = (record: ClusterRecord): boolean =>
  ownAddressesOf(record).join() !== (record.ownAddresses ?? []).join();

/** An interface loses its addresses whenever its link is down, and a switch can take this long to bring a port back. */
const patienceMs = 30_000;
const movedAt = new WeakMap<Cluster, number>();

/** Whether `followHost` is due for a cluster that runs. It is to be asked again and again. */
export function trailsHost(cluster: Cluster): boolean {
  if (!hasMoved(cluster.record)) {
    movedAt.delete(cluster);
    return hasNewAddresses(cluster.record);
  }
  const since = movedAt.get(cluster) ?? performance.now();
  movedAt.set(cluster, since);
  return performance.now() - since >= patienceMs;
}

/** The record changes last, so after a crash all of this is done again. */
async function advertise(cluster: Cluster, advertiseAddress: string): Promise<void> {
  const slot = new Slot(cluster);
  const { front: from } = cluster.record;
  const front = { ...from, advertiseAddress };
  const move = (draft: ClusterRecord): void => {
    if (hostAddresses().includes(from.advertiseAddress)) moveFront(draft, front);
    const { lostGuess = from.advertiseAddress } = draft;
    Object.assign(draft, { front, lostGuess: lostGuess === advertiseAddress ? undefined : lostGuess });
  };
  cluster.host.log.warn(
    { cluster: cluster.name },
    `it advertises ${advertiseAddress} from now on, in place of ${from.advertiseAddress}`,
  );
  await stopOutdatedExtras(cluster, from, front);
  const server = serverOf(cluster.record);
  const { addName } = distributionOf(slot.spec);
  if (server && !addName) return void (await stopMember(cluster, server, { also: move }));
  if (server) await addName?.(slot, advertiseAddress);
  cluster.update(move);
}

/** Guesses the advertised address anew if need be, and notes which addresses the host has. No member may start meanwhile. */
export async function followHost(cluster: Cluster): Promise<void> {
  if (hasMoved(cluster.record)) await advertise(cluster, addressToAdvertise(cluster.record));
  if (hasNewAddresses(cluster.record))
    cluster.update((draft) => Object.assign(draft, { ownAddresses: ownAddressesOf(draft) }));
}
