import { slot } from '../contract/fields.ts';
import type { SlotStatus } from '../contract/status.ts';
import type { Layout } from './layout.ts';
import { backendOf, type ClusterRecord, serverOf, slotOf } from './record.ts';
import type { RouteStatus } from './relay/protocol.ts';
import { askEach, terminatorsOf } from './terminator/client.ts';

/** The slots that have a server, each with what the front has open on it. */
export function slotsInUse(
  layout: Layout,
  record: ClusterRecord,
  front: RouteStatus | undefined,
): Promise<SlotStatus[]> {
  const terminators = front?.via ? terminatorsOf(layout, record.name) : [];
  async function describe(name: SlotStatus['name']): Promise<SlotStatus> {
    const backend = backendOf(record, name);
    const calls = await askEach(terminators, (each) => each.send('open', { backend }));
    const underWay = calls.reduce((sum, { open }) => sum + open, 0);
    // A terminator's clients send their next request to the front's backend, though most have none under way.
    const clients = (front?.via && front.backend === backend && front.connections[front.via]) || 0;
    return {
      name,
      version: slotOf(record, name).spec.version,
      ready: serverOf(record, name)?.ready ?? false,
      connections: (front?.connections[backend] ?? 0) + Math.max(underWay, clients),
    };
  }
  return Promise.all(slot.options.filter((name) => serverOf(record, name)).map(describe));
}
