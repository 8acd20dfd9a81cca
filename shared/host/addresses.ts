// How a front's addresses stand to the addresses that its host has now.
import { hostAddresses } from '../system/addresses.ts';
import type { ClusterRecord } from './record.ts';

/** Kubernetes takes no loopback endpoint, so a host without a network advertises this address, which is never routed. */
export const placeholderAddress = '192.0.2.1';

/**
 * The address to advertise if the cluster's file names none. An earlier guess stays while the host has no other address
 * and, unless it was `tentative`, while the host has it.
 */
export function guessAddress(bindAddress: string, earlier?: string, tentative = false): string {
  if (!/^(0|127)\./.test(bindAddress)) return bindAddress;
  const usable = hostAddresses().filter((address) => !address.startsWith('169.254.'));
  return usable.find((each) => each === earlier && !tentative) ?? usable[0] ?? earlier ?? placeholderAddress;
}

/** Whether no file has named the advertised address. An earlier release forgot a name that a later file left out. */
export function isGuessed({ front, slots, previous }: ClusterRecord): boolean {
  return ![slots.a, slots.b, previous].some((each) => each?.spec.advertiseAddress === front.advertiseAddress);
}

/**
 * Why clients are sent to an address that is gone, if they are. A named address that the host has never had is not
 * lost: it may be forwarded to the host.
 */
export function lostAddress(record: ClusterRecord): string | undefined {
  const { front, ownAddresses = [] } = record;
  const present = hostAddresses();
  const isLost = (address: string): boolean => ownAddresses.includes(address) && !present.includes(address);
  const { bindAddress, advertiseAddress: advertised } = front;
  if (isLost(bindAddress))
    return `the host has lost the bindAddress ${bindAddress}: give it back, or apply a file that names another with --repair`;
  if (!isGuessed(record) || advertised === bindAddress)
    return isLost(advertised)
      ? `the host has lost the advertiseAddress ${advertised}: give it back, or apply a file that names another`
      : undefined;
  return advertised === placeholderAddress || present.includes(advertised)
    ? undefined
    : `the host has lost the advertised address ${advertised}, and Baton will advertise the next address that it gets`;
}
