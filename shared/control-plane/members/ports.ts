import { slotOf } from '../../host/record.ts';
import type { Member } from './member.ts';
import type { Slot } from './slot.ts';

/** Leases ports anew and records them. A roll's report lists each that had to be replaced. */
export async function leasePorts(
  slot: Slot,
  { ports, shared, udp }: Pick<Member, 'ports' | 'shared' | 'udp'>,
): Promise<void> {
  const { cluster, name } = slot;
  for (const purpose of ports) {
    const { ledger } = slot.host;
    const key = shared ? purpose : `${name}/${purpose}`;
    const recorded = (shared ? slot.record.shared : slotOf(slot.record, name)).ports[purpose];
    // Two stores may just have changed places in the record, and etcd's members must keep the ports that they know of each other.
    if (recorded && slot.record.storeChange) await ledger.assign(cluster.name, [[key, recorded]]);
    const { port, was }: { port: number; was?: number } = udp
      ? { port: await ledger.reserve(cluster.name, key) }
      : await ledger.lease(cluster.name, key);
    if (recorded === port) continue;
    cluster.update((draft) => {
      (shared ? draft.shared : slotOf(draft, name)).ports[purpose] = port;
      if (was && draft.roll?.to === name) {
        draft.roll.findings.relet = [...(draft.roll.findings.relet ?? []), `${purpose} ${was} -> ${port}`];
      }
    });
  }
}
