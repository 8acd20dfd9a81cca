import { linksOf, stackOf } from '../../shared/contract/cluster.ts';
import { terminates } from '../../shared/contract/front.ts';
import { BatonError, hasCode } from '../../shared/errors.ts';
import {
  awaitsItsPort,
  type ClusterRecord,
  linkSlotOf,
  type Recipe,
  slotOf,
} from '../../shared/host/record.ts';
import { storeRoute } from '../../shared/relay/protocol.ts';
import { loopback } from '../../shared/system/ports.ts';
import { addons } from './addons/index.ts';
import { distributionOf } from './distributions/index.ts';
import { awaitFront } from './front.ts';
import { requireOwnStore } from './identity.ts';
import { listener } from './links/listener.ts';
import type { Member, Site } from './members/member.ts';
import { leasePorts } from './members/ports.ts';
import { ensureMember, recorded } from './members/start.ts';
import { stopMember, stopMembers } from './members/stop.ts';
import { storeOf } from './stores/index.ts';
import { postgres } from './stores/postgres.ts';
import { vault } from './vault/member.ts';

export function checkMembers(members: Member[]): Member[] {
  const refuse = (why: string): never => {
    throw new BatonError('BadSpec', why);
  };
  if (members.length === 0) refuse('the stack is empty');
  for (const { name, role, listens, ports, gate } of members) {
    if (!name) refuse(`the ${role} has an empty command line`);
    if (listens && ports.length === 0) refuse(`${name} listens, and has no port`);
    if (!gate) refuse(`${name} has no gate`);
    if (members.filter((each) => each.name === name).length > 1) refuse(`two members are named ${name}`);
  }
  return members;
}

/** With the cluster's data elsewhere, the API does not need it. */
const vaultsPostgres: Member = { ...postgres, role: 'vault' };

/** A vault, an add-on or a link. The API serves without them, and a roll leaves them running. */
export function isExtra({ role }: Pick<Member, 'role'>): boolean {
  return role === 'vault' || role === 'addon' || role === 'link';
}

/** A cluster's members, links aside, in the order in which they start. */
export function membersOf(recipe: Recipe): Member[] {
  const { spec } = recipe;
  const stack = stackOf(spec);
  const store = storeOf(spec).members(spec);
  const ordered = [
    ...store.filter(({ shared }) => shared),
    ...(stack.includes('vault') ? [...(store.includes(postgres) ? [] : [vaultsPostgres]), vault] : []),
    ...store.filter(({ shared }) => !shared),
    ...distributionOf(spec).members(recipe),
    ...stack.flatMap((part) => addons[part] ?? []),
  ];
  return checkMembers(ordered);
}

/** The members, and then each link's active listener. */
export function wholeStack(recipe: Recipe, record?: ClusterRecord): Member[] {
  const links = linksOf(recipe.spec).map((link) => listener(link, record ? linkSlotOf(record, link) : 'a'));
  return [...membersOf(recipe), ...links];
}

/** The control plane itself: the store, the server and its controllers. */
export function coreMembers(recipe: Recipe): Member[] {
  return membersOf(recipe).filter((member) => !isExtra(member));
}

/** The members that requests pass through in a slot. */
export function servingMembers(recipe: Recipe): Member[] {
  return membersOf(recipe).filter(({ shared, role }) => !shared && role !== 'controller');
}

/** Behind a pass-through front, the server reaches its store through the relay, which can hold the replies back in a handover. */
async function routeToStore(site: Site): Promise<void> {
  const { relay } = site.host;
  const route = storeRoute(site.record.name, site.slot);
  const open = await relay.find(route);
  if (terminates(site.spec)) return void (open && (await relay.send('close', { route })));
  if (!open || open.failure || open.port !== slotOf(site.record, site.slot).ports.storeRoute) {
    await relay.send('close', { route });
    await leasePorts(site, { ports: ['storeRoute'] });
    await relay.send('open', { route, address: loopback, port: site.port('storeRoute') });
  }
  await relay.send('set', { route, backend: storeOf(site.spec).backend(site) });
}

function portsOf(site: Site, { ports, shared }: Member): string {
  const held = (shared ? site.record.shared : slotOf(site.record, site.slot)).ports;
  return ports.flatMap((purpose) => held[purpose] ?? []).join();
}

/** No server runs on a store that is not the cluster's own, not even one that was running when the store came back. */
async function guardStore(site: Site, signal: AbortSignal): Promise<void> {
  await requireOwnStore(site, storeOf(site.spec), signal).catch(async (error) => {
    if (hasCode(error, 'WrongStore')) await stopMembers(site.cluster, site.slot, ['controller', 'server']);
    throw error;
  });
}

/** Starts, in order and each behind its gate, those of `members` that are not serving. */
export async function bringUp(
  site: Site,
  members: Member[],
  signal: AbortSignal,
  note: (text: string) => void = () => {},
): Promise<void> {
  const { cluster } = site;
  let startedStore = false;
  for (const member of members) {
    const serves = cluster.isServing(recorded(site, member));
    if (member.role === 'server' && (startedStore || !serves)) await guardStore(site, signal);
    if (serves) continue;
    startedStore ||= member.role === 'store';
    note(`starting ${member.name}`);
    if (!member.shared && member.role !== 'controller' && !awaitsItsPort(site.record))
      await awaitFront(cluster, undefined, 'gate', signal);
    if (member.role === 'server' && !cluster.isRunning(recorded(site, member))) await routeToStore(site);

    const before = portsOf(site, member);
    await ensureMember(site, member, signal);
    if (member.role === 'controller' || !before || portsOf(site, member) === before) continue;
    // It had to move, and those behind it still dial its old port.
    const all = wholeStack(site.recipe, site.record);
    const behind = all
      .slice(all.findIndex(({ name }) => name === member.name) + 1)
      .filter((each) =>
        isExtra(each) ? each.dials?.some((purpose) => member.ports.includes(purpose)) : !isExtra(member),
      )
      .flatMap((each) => recorded(site, each) ?? []);
    for (const each of behind.reverse()) await stopMember(cluster, each);
  }
}
