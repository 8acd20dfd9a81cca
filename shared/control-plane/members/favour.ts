import { ownProcesses } from '../../host/processes.ts';
import type { MemberRecord } from '../../host/record.ts';
import { terminatorName } from '../../host/terminator/client.ts';
import { raisePriority } from '../../system/priority.ts';
import type { Slot } from './slot.ts';

const servesRequests = ({ role }: MemberRecord): boolean => role === 'store' || role === 'server';

function favour({ record, host }: Slot, chosen: (member: MemberRecord) => boolean): () => void {
  const names = ['relay', 'slot-placer', terminatorName(record.name)];
  return raisePriority([
    ...record.members.filter(chosen).map(({ instance }) => instance),
    ...ownProcesses(host.layout, (name) => names.includes(name)),
  ]);
}

/** No controller works until the new holder has made some hundred requests, most of them one after another. */
export function favourNextHolder(slot: Slot, lease: string): () => void {
  return favour(
    slot,
    (each) => (each.slot ?? slot.name) === slot.name && (servesRequests(each) || each.lease === lease),
  );
}

/** For while clients are held, when the new controllers are still filling their caches. */
export function favourServers(slot: Slot): () => void {
  return favour(slot, servesRequests);
}
