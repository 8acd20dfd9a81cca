import { slotOf } from '../../../shared/host/record.ts';
import type { Member, Site } from './member.ts';

/** Leases ports anew and records them. A roll's report lists each that had to be replaced. */
export async function leasePorts(
  site: Site,
  { ports, shared, udp }: Pick<Member, 'ports' | 'shared' | 'udp'>,
): Promise<void> {
  const { cluster, slot } = site;
  for (const purpose of ports) {
    const { ledger } = site.host;
    const key = shared ? purpose : `${slot}/${purpose}`;
    const { port, was }: { port: number; was?: number } = udp
      ? { port: await ledger.hold(cluster.name, key) }
      : await ledger.lease(cluster.name, key);
    if ((shared ? site.record.shared : slotOf(site.record, slot)).ports[purpose] === port) continue;
    cluster.update((draft) => {
      (shared ? draft.shared : slotOf(draft, slot)).ports[purpose] = port;
      if (was && draft.roll?.to === slot) {
        draft.roll.findings.relet = [...(draft.roll.findings.relet ?? []), `${purpose} ${was} -> ${port}`];
      }
    });
  }
}
