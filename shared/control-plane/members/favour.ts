// On a full CPU a request queues at every hop. Where many wait for a few requests, those hops go first.
import { terminates } from '../../contract/front.ts';
import { ownProcesses } from '../../host/processes.ts';
import type { MemberRecord } from '../../host/record.ts';
import { terminatorName } from '../../host/terminator/client.ts';
import { lowerPriority, raisePriority } from '../../system/priority.ts';
import type { Slot } from './slot.ts';

const servesRequests = ({ role }: MemberRecord): boolean => role === 'store' || role === 'server';

function favour({ record, host }: Slot, chosen: (member: MemberRecord) => boolean): () => void {
  const names = ['relay', 'slot-placer', terminatorName(record.name)];
  return raisePriority([
    ...record.members.filter(chosen).map(({ instance }) => instance),
    ...ownProcesses(host.layout).filter(({ name }) => names.includes(name)),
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

/**
 * Behind a terminating front, all that clients notice of a roll is the CPU that the new slot takes to start. So that
 * gives way, but for a quarter of its gate at most. A crash leaves none lowered, since the slot is then placed anew.
 */
export function giveWay(slot: Slot, member: MemberRecord): () => void {
  const { roll } = slot.record;
  if (roll?.stage !== 'placing' || member.slot !== roll.to || !terminates(slot.spec)) return () => {};
  const end = lowerPriority([member.instance]);
  setTimeout(end, slot.host.config.bounds.gate / 4).unref();
  return end;
}
