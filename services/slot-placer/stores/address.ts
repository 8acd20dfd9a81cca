import { terminates } from '../../../shared/contract/front.ts';
import { loopback } from '../../../shared/system/ports.ts';
import type { Site } from '../members/member.ts';
import { storeOf } from './index.ts';

const schemeOf = ({ spec }: Site): string =>
  spec.store.external?.endpoint.startsWith('http:') ? 'http' : 'https';

const ownUrl = (site: Site): string => `${schemeOf(site)}://${storeOf(site.spec).backend(site)}`;

/** Where a slot's server finds its store. Behind a pass-through front that is the relay, which parks requests in a handover. */
export function storeUrl(site: Site): string {
  return terminates(site.spec) ? ownUrl(site) : `${schemeOf(site)}://${loopback}:${site.port('storeRoute')}`;
}

/**
 * The value for an apiserver's `--etcd-servers-overrides` that leads its leases around the relay. From 1.35 a stopping
 * server deletes its identity lease, and from 1.36 its peer lease, before it closes its port. A park must not hold those up.
 */
export function leaseOverrides(site: Site): string {
  return ['coordination.k8s.io/leases', '/apiServerPeerIPInfo']
    .map((resource) => `${resource}#${ownUrl(site)}`)
    .join();
}
