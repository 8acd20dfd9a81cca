// On a full CPU a request queues at every hop. Where many wait for a few requests, those hops go first.
import { terminates } from '../../../shared/contract/front.ts';
import { ownProcesses } from '../../../shared/host/processes.ts';
import type { MemberRecord } from '../../../shared/host/record.ts';
import { lowerPriority, raisePriority } from '../../../shared/system/priority.ts';
import { terminatorName } from '../../../shared/terminator/client.ts';
import type { Site } from './member.ts';

const servesRequests = ({ role }: MemberRecord): boolean => role === 'store' || role === 'server';

function favour({ record, host }: Site, chosen: (member: MemberRecord) => boolean): () => void {
  const names = ['relay', 'slot-placer', terminatorName(record.name)];
  return raisePriority([
    ...record.members.filter(chosen).map(({ instance }) => instance),
    ...ownProcesses(host.layout).filter(({ name }) => names.includes(name)),
  ]);
}

/** No controller works until the new holder has made some hundred requests, most of them one after another. */
export function favourNextHolder(site: Site, lease: string): () => void {
  return favour(
    site,
    (each) => (each.slot ?? site.slot) === site.slot && (servesRequests(each) || each.lease === lease),
  );
}

/** For while clients are held, when the new controllers are still filling their caches. */
export function favourServers(site: Site): () => void {
  return favour(site, servesRequests);
}

/**
 * Behind a terminating front, all that clients notice of a roll is the CPU that the new slot takes to start. So that
 * gives way, but for a quarter of its gate at most. A crash leaves none lowered, since the slot is then placed anew.
 */
export function giveWay(site: Site, { slot, instance }: MemberRecord): () => void {
  const { roll } = site.record;
  if (roll?.stage !== 'placing' || slot !== roll.to || !terminates(site.spec)) return () => {};
  const end = lowerPriority([instance]);
  setTimeout(end, site.host.config.bounds.gate / 4).unref();
  return end;
}
