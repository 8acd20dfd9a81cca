import { hostname } from 'node:os';
import type { SlotName } from '../contract/fields.ts';
import { dnsDomainOf, serviceAddress } from '../contract/network-rules.ts';
import { loopback } from '../system/ports.ts';
import type { ClusterRecord } from './record.ts';
import { extraNamesOf, frontsOf, slotOf } from './record.ts';

/** The names and addresses by which only this host's server may be known. */
export function hostNames(record: ClusterRecord, slot?: SlotName): string[] {
  const addresses = frontsOf(record, slot).flatMap((each) => [each.advertiseAddress, each.bindAddress]);
  return [hostname().toLowerCase(), ...addresses.filter((address) => address !== '0.0.0.0')];
}

/** All that a slot's server has in its certificate. */
export function serverNames(record: ClusterRecord, slot?: SlotName): string[] {
  const { spec } = slotOf(record, slot);
  const domains = ['cluster.local', dnsDomainOf(spec)].map((domain) => `.default.svc.${domain}`);
  return [
    ...['localhost', loopback, ...hostNames(record, slot), serviceAddress(spec), ...extraNamesOf(spec)],
    ...['', '.default', '.default.svc', ...domains].map((domain) => `kubernetes${domain}`),
  ];
}
