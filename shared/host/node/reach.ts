import { placeholderAddress } from '../addresses.ts';
import { advertisedOf, type ClusterRecord, slotOf } from '../record.ts';

/** Why no node may reach the front. These are not errors, since the operator may forward the port. */
export function frontWarnings(record: ClusterRecord): string[] {
  const { bindAddress, advertiseAddress } = record.front;
  const remedy = (field: string): string =>
    `forward that address to the front, or apply a file with another ${field}`;
  if (bindAddress.startsWith('127.'))
    return [
      `the front of ${record.name} listens only on loopback (bindAddress ${bindAddress}), so no node reaches it at ${advertisedOf(record)}: ${remedy('bindAddress')}`,
    ];
  if (
    advertiseAddress === placeholderAddress &&
    bindAddress === '0.0.0.0' &&
    !slotOf(record).spec.advertiseAddress
  )
    return [
      `${record.name} advertises ${advertisedOf(record)}, the placeholder for a host without a network: ${remedy('advertiseAddress')}`,
    ];
  return [];
}
