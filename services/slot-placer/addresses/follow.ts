// An address that Baton has guessed follows the host. That takes no roll, so it needs no NATS.
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { guessAddress, isGuessed } from '../../../shared/host/addresses.ts';
import { type ClusterRecord, frontsOf, moveFront, serverOf } from '../../../shared/host/record.ts';
import { hostAddresses } from '../../../shared/system/addresses.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { stopOutdatedExtras } from './dependants.ts';

function addressToAdvertise(record: ClusterRecord): string {
  const { bindAddress, advertiseAddress } = record.front;
  if (!isGuessed(record)) return advertiseAddress;
  // A second guess may have been made while only a bridge was up, so it gives way to the host's first address.
  return guessAddress(bindAddress, advertiseAddress, record.guessedAgain);
}

function ownAddressesOf(record: ClusterRecord): string[] {
  const seen = [...(record.ownAddresses ?? []), ...hostAddresses()];
  const used = frontsOf(record).flatMap((each) => [each.bindAddress, each.advertiseAddress]);
  return [...new Set(used)].filter((each) => seen.includes(each));
}

/** Whether `followHost` has something to do. */
export function trailsHost(record: ClusterRecord): boolean {
  return (
    addressToAdvertise(record) !== record.front.advertiseAddress ||
    ownAddressesOf(record).join() !== (record.ownAddresses ?? []).join()
  );
}

/** The record changes last, so after a crash all of this is done again. */
async function advertise(cluster: Cluster, advertiseAddress: string): Promise<void> {
  const slot = new Slot(cluster);
  const { front: from } = cluster.record;
  const front = { ...from, advertiseAddress };
  const move = (draft: ClusterRecord): void => {
    if (hostAddresses().includes(from.advertiseAddress)) moveFront(draft, front);
    Object.assign(draft, { front, guessedAgain: true });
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
  if (!trailsHost(cluster.record)) return;
  const address = addressToAdvertise(cluster.record);
  if (address !== cluster.record.front.advertiseAddress) await advertise(cluster, address);
  cluster.update((draft) => Object.assign(draft, { ownAddresses: ownAddressesOf(draft) }));
}
