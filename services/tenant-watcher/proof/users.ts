import { setMaxListeners } from 'node:events';
import type { SlotName } from '../../../shared/contract/fields.ts';
import { type ClusterRecord, serverOf, slotOf } from '../../../shared/host/record.ts';
import type { Slots } from './ability.ts';
import { leadersIn, proveLeases } from './leases.ts';
import { proveProviders } from './providers.ts';
import { proveResources } from './resources.ts';
import { proveServiceAccounts, proveSharedTokens } from './service-accounts.ts';

/** Proves that the new slot does for the cluster's users what the old one does. Returns the warnings. */
export async function proveForUsers(
  slots: Slots,
  record: ClusterRecord,
  { from, to, canary }: { from: SlotName; to: SlotName; canary?: boolean },
): Promise<string[]> {
  // k3s hands the flags of the spec on to a server within itself.
  const argsOf = (slot: SlotName): string[] => [
    ...(serverOf(record, slot)?.args ?? []),
    ...(slotOf(record, slot).spec.args?.apiserver ?? []),
  ];
  // Each request under way listens to it.
  setMaxListeners(0, slots.signal);
  const found = await Promise.all([
    proveResources(slots),
    proveServiceAccounts(slots),
    canary ? proveSharedTokens(slots) : [],
    proveProviders(slots, { old: argsOf(from), fresh: argsOf(to) }),
    proveLeases(slots, leadersIn(record, to)),
  ]);
  return found.flat();
}
