import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { BatonError } from '../../shared/errors.ts';
import { slotOf } from '../../shared/host/record.ts';
import { storeRoute } from '../../shared/relay/protocol.ts';
import { loopback } from '../../shared/system/ports.ts';
import { distributionOf } from './distributions/index.ts';
import { awaitFront } from './front.ts';
import type { Member, Site } from './members/member.ts';
import { leasePorts } from './members/ports.ts';
import { ensureMember, recorded } from './members/start.ts';
import { stopMember } from './members/stop.ts';
import { storeOf } from './stores/index.ts';

export function checkMembers(members: Member[]): Member[] {
  const refuse = (why: string): never => {
    throw new BatonError('BadSpec', why);
  };
  if (members.length === 0) refuse('the stack is empty');
  for (const { name, role, listens, ports, gate } of members) {
    if (!name) refuse(`the ${role} has an empty command line`);
    if (listens && ports.length === 0) refuse(`${name} listens, and has no port`);
    if (!gate) refuse(`${name} has no gate`);
  }
  return members;
}

/** A cluster's members, in the order in which they start. */
export function membersOf(spec: ClusterSpec): Member[] {
  return checkMembers([...storeOf(spec).members(spec), ...distributionOf(spec).members(spec)]);
}

/** The members that requests pass through in a slot. */
export function servingMembers(spec: ClusterSpec): Member[] {
  return membersOf(spec).filter(({ shared, role }) => !shared && role !== 'controller');
}

/** The server reaches its store through the relay, which can hold the replies back in a handover. */
async function routeToStore(site: Site): Promise<void> {
  const { relay } = site.host;
  const route = storeRoute(site.record.name, site.slot);
  const open = await relay.find(route);
  if (!open || open.failure || open.port !== slotOf(site.record, site.slot).ports.storeRoute) {
    await relay.send('close', { route });
    await leasePorts(site, { ports: ['storeRoute'] });
    await relay.send('open', { route, address: loopback, port: site.port('storeRoute') });
  }
  await relay.send('set', { route, backend: `${loopback}:${site.port(storeOf(site.spec).portPurpose)}` });
}

function portsOf(site: Site, { ports, shared }: Member): string {
  const held = (shared ? site.record.shared : slotOf(site.record, site.slot)).ports;
  return ports.map((purpose) => held[purpose]).join();
}

/** Starts, in order and each behind its gate, those of `members` that are not serving. */
export async function bringUp(
  site: Site,
  members: Member[],
  signal: AbortSignal,
  note: (text: string) => void = () => {},
): Promise<void> {
  const { cluster, host } = site;
  for (const [index, member] of members.entries()) {
    if (cluster.isServing(recorded(site, member))) continue;
    note(`starting ${member.name}`);
    if (!member.shared && member.role !== 'controller')
      await awaitFront(cluster, undefined, host.config.bounds.gate, signal);
    if (member.role === 'server' && !cluster.isRunning(recorded(site, member))) await routeToStore(site);

    const before = portsOf(site, member);
    await ensureMember(site, member, signal);
    if (member.role === 'controller' || portsOf(site, member) === before) continue;
    // It had to move, and those behind it still dial its old port.
    const behind = members.slice(index + 1).flatMap((each) => recorded(site, each) ?? []);
    for (const each of behind.reverse()) await stopMember(cluster, each);
  }
}
