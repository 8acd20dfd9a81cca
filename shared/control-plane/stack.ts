import { linksOf, stackOf } from '../contract/cluster.ts';
import { terminates } from '../contract/front.ts';
import {
  awaitsItsPort,
  type ClusterRecord,
  hasKubernetesApi,
  linkSlotOf,
  type SlotConfig,
  slotOf,
} from '../host/record.ts';
import { storeRoute } from '../host/relay/protocol.ts';
import { BatonError, hasCode } from '../system/errors.ts';
import { loopback } from '../system/ports.ts';
import { addons } from './addons/index.ts';
import { listener } from './addons/links/listener.ts';
import { vault } from './addons/vault/member.ts';
import { distributionOf } from './distributions/index.ts';
import { awaitFront } from './front.ts';
import { requireSeat } from './lineup.ts';
import type { Audit, Member } from './members/member.ts';
import { leasePorts } from './members/ports.ts';
import type { Slot } from './members/slot.ts';
import { ensureMember, recorded } from './members/start.ts';
import { stopMember, stopMembers } from './members/stop.ts';
import { storeBackend } from './stores/address.ts';
import { bridge } from './stores/bridge.ts';
import { requireOwnStore } from './stores/identity.ts';
import { storeOf } from './stores/index.ts';
import { postgres } from './stores/postgres.ts';
import { hasOtherWriter } from './stores/writers.ts';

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
export const vaultsPostgres: Member = { ...postgres, role: 'vault' };

/** A vault, an add-on or a link. The API serves without them, and a roll leaves them running. */
export function isExtra({ role }: Pick<Member, 'role'>): boolean {
  return role === 'vault' || role === 'addon' || role === 'link';
}

/** A cluster's members, links aside, in the order in which they start. */
export function membersOf(slotConfig: SlotConfig): Member[] {
  const { spec } = slotConfig;
  const stack = stackOf(spec);
  const store = storeOf(spec).members(spec);
  const ordered = [
    ...store.filter(({ shared }) => shared),
    ...(stack.includes('vault') ? [...(store.includes(postgres) ? [] : [vaultsPostgres]), vault] : []),
    ...store.filter(({ shared }) => !shared),
    ...(slotConfig.bridged ? [bridge] : []),
    ...distributionOf(spec).members(slotConfig),
    ...stack.flatMap((part) => addons[part] ?? []),
  ];
  return checkMembers(ordered);
}

/** The members, and then each link's active listener. */
export function wholeStack(slotConfig: SlotConfig, record?: ClusterRecord): Member[] {
  const links = linksOf(slotConfig.spec).map((link) =>
    listener(link, record ? linkSlotOf(record, link) : 'a'),
  );
  return [...membersOf(slotConfig), ...links];
}

/** The control plane itself: the store, the server and its controllers. */
export function coreMembers(slotConfig: SlotConfig): Member[] {
  return membersOf(slotConfig).filter((member) => !isExtra(member));
}

/** The members that a change of store replaces. The vault's Postgres is one of them. */
export function storeMembers(slotConfig: SlotConfig): Member[] {
  return membersOf(slotConfig).filter(
    (member) => member.data || (member.role === 'store' && member !== bridge),
  );
}

/** The members that requests pass through in a slot. */
export function servingMembers(slotConfig: SlotConfig): Member[] {
  return membersOf(slotConfig).filter(({ shared, role }) => !shared && role !== 'controller');
}

/** Behind a pass-through front, the server reaches its store through the relay, which can hold the replies back in a handover. */
async function routeToStore(slot: Slot): Promise<void> {
  const { relay } = slot.host;
  const route = storeRoute(slot.record.name, slot.name);
  const open = await relay.find(route);
  if (terminates(slot.spec)) return void (open && (await relay.send('close', { route })));
  if (!open || open.failure || open.port !== slotOf(slot.record, slot.name).ports.storeRoute) {
    await relay.send('close', { route });
    await leasePorts(slot, { ports: ['storeRoute'] });
    await relay.send('open', { route, address: loopback, port: slot.port('storeRoute') });
  }
  await relay.send('set', { route, backend: storeBackend(slot) });
}

function portsOf(slot: Slot, { ports, shared }: Member): string {
  const reserved = (shared ? slot.record.shared : slotOf(slot.record, slot.name)).ports;
  return ports.flatMap((purpose) => reserved[purpose] ?? []).join();
}

/** No server runs on a store that is not the cluster's own, even if the server was already running when the store came back. */
async function guardStore(slot: Slot, signal: AbortSignal): Promise<void> {
  await requireSeat(slot, signal);
  await requireOwnStore(slot, storeOf(slot.spec), signal).catch(async (error) => {
    if (hasCode(error, 'WrongStore')) await stopMembers(slot.cluster, slot.name, ['controller', 'server']);
    throw error;
  });
}

function auditOf(slot: Slot, { role }: Member): Audit | undefined {
  const isAtRisk =
    role === 'server' && hasKubernetesApi(slot.record) && hasOtherWriter(slot.record, slot.name);
  return isAtRisk ? storeOf(slot.spec).auditOf?.(slot) : undefined;
}

/** Starts, in order and each behind its gate, those of `members` that are not serving. */
export async function bringUp(
  slot: Slot,
  members: Member[],
  signal: AbortSignal,
  note: (text: string) => void = () => {},
): Promise<void> {
  const { cluster } = slot;
  let startedStore = false;
  for (const member of members) {
    const serves = cluster.isServing(recorded(slot, member));
    if (member.role === 'server' && (startedStore || !serves)) await guardStore(slot, signal);
    if (serves) continue;
    startedStore ||= member.role === 'store';
    note(`starting ${member.name}`);
    if (!member.shared && member.role !== 'controller' && !awaitsItsPort(slot.record))
      await awaitFront(cluster, undefined, 'gate', signal);
    if (member.role === 'server' && !cluster.isRunning(recorded(slot, member))) await routeToStore(slot);

    const before = portsOf(slot, member);
    await ensureMember(slot, member, signal, auditOf(slot, member));
    const isDialled = member.role !== 'controller' && member.role !== 'tunnel';
    if (!isDialled || !before || portsOf(slot, member) === before) continue;
    // The member had to move to another port, and the members after it still dial the old port.
    const all = wholeStack(slot.config, slot.record);
    const behind = all
      .slice(all.findIndex(({ name }) => name === member.name) + 1)
      .filter((each) =>
        isExtra(each) ? each.dials?.some((purpose) => member.ports.includes(purpose)) : !isExtra(member),
      )
      .flatMap((each) => recorded(slot, each) ?? []);
    for (const each of behind.reverse()) await stopMember(cluster, each);
  }
}
