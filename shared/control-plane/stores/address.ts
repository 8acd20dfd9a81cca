import { endpointsOf } from '../../contract/cluster-store.ts';
import { terminates } from '../../contract/front.ts';
import { loopback } from '../../system/ports.ts';
import type { Slot } from '../members/slot.ts';
import { bridge } from './bridge.ts';
import { storeOf } from './index.ts';

const schemeOf = ({ spec }: Slot): string =>
  endpointsOf(spec.store)[0]?.startsWith('http:') ? 'http' : 'https';

/** The address and port behind which a slot's server has its store. */
export const storeBackend = (slot: Slot): string =>
  slot.config.bridged ? `${loopback}:${slot.port(bridge.name)}` : storeOf(slot.spec).backend(slot);

const ownUrl = (slot: Slot): string => `${schemeOf(slot)}://${storeBackend(slot)}`;

/** Where a slot's server finds its store. Behind a pass-through front that is the relay, which parks requests in a handover. */
export function storeUrl(slot: Slot): string {
  if (!terminates(slot.spec)) return `${schemeOf(slot)}://${loopback}:${slot.port('storeRoute')}`;
  return slot.spec.store.external ? endpointsOf(slot.spec.store).join() : ownUrl(slot);
}

/**
 * The value for an apiserver's `--etcd-servers-overrides` that leads its leases around the relay. From 1.35 a stopping
 * server deletes its identity lease, and from 1.36 its peer lease, before it closes its port. A park must not hold those up.
 */
export function leaseOverrides(slot: Slot): string {
  return ['coordination.k8s.io/leases', '/apiServerPeerIPInfo']
    .map((resource) => `${resource}#${ownUrl(slot)}`)
    .join();
}
