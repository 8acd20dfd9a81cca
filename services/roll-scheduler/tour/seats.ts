// What the hosts of one cluster must not have in common, and what they are asked to offer.

import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { Seat } from '../../../shared/contract/lineup.ts';
import { BatonError } from '../../../shared/system/errors.ts';

/** The spec without what belongs to one host. */
export function forAnyHost({ host, hosts, advertiseAddress, ...spec }: ClusterSpec): ClusterSpec {
  return spec;
}

/** The spec for which a host offers a seat. Only a file says which port the members of etcd are to use. */
export function specToOffer(serving: ClusterSpec, file: ClusterSpec | undefined): ClusterSpec {
  const peerPort = hasOwnEtcd(serving) ? (file ?? serving).store.peerPort : undefined;
  return { ...forAnyHost(serving), store: { ...serving.store, peerPort } };
}

export function requireDistinct(seat: Seat, others: Seat[]): void {
  const remedies = {
    hostname: "the controllers' leases could not tell them apart: give each machine a name of its own",
    address: "their fronts could not be told apart: set advertiseAddress in each host's config.yaml",
  };
  for (const field of ['hostname', 'address'] as const) {
    const twin = others.find((other) => other.host !== seat.host && other[field] === seat[field]);
    if (twin)
      throw new BatonError(
        'BadSpec',
        `hosts: ${twin.host} and ${seat.host} both have the ${field} ${seat[field]}, so ${remedies[field]}`,
      );
  }
}

/** `unreached` is a host's answer to `reach`. */
export function requireReached(host: string, unreached: string[]): void {
  if (unreached.length > 0)
    throw new BatonError(
      'BadSpec',
      `hosts: ${host} cannot connect to ${unreached.join(', ')}. Open those ports between the hosts, or set advertiseAddress in each host's config.yaml to an address that the others can reach`,
    );
}
