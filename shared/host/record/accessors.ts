import type { ClusterSpec } from '../../contract/cluster.ts';
import { type LinkName, linksOf, sharedAddressOf } from '../../contract/cluster.ts';
import type { SlotName } from '../../contract/fields.ts';
import { emulatedVersion, type ServerSettings } from '../../contract/flags.ts';
import type { Front } from '../../contract/host.ts';
import { BatonError } from '../../system/errors.ts';
import { loopback } from '../../system/ports.ts';
import type { ClusterRecord, MemberRecord, SlotConfig, SlotRecord } from './schema.ts';

export function slotOf(cluster: ClusterRecord, name: SlotName = cluster.activeSlot): SlotRecord {
  const found = cluster.slots[name];
  if (!found) throw new BatonError('DamagedState', `the record of ${cluster.name} has no slot ${name}`);
  return found;
}

/** A custom server may lack Kubernetes's own resources. Then there is no endpoint to keep, and no node, pod or lease to follow. */
export function hasKubernetesApi(cluster: ClusterRecord): boolean {
  return slotOf(cluster).custom?.kubernetesApi ?? true;
}

/** Whether the control plane that is being adopted still has the front's port. */
export function awaitsItsPort({ adoption }: ClusterRecord): boolean {
  return adoption !== undefined && adoption.stage !== 'switched';
}

export function linkSlotOf(cluster: ClusterRecord, link: LinkName): SlotName {
  return cluster.links?.[link]?.activeSlot ?? 'a';
}

export function ticketOf(
  cluster: ClusterRecord,
  link: LinkName,
  where = linkSlotOf(cluster, link),
): string | undefined {
  return cluster.links?.[link]?.tickets[where];
}

/** The name under which a link's listener is recorded. */
export function listenerName(link: LinkName, where: SlotName): string {
  return `link-${link}-${where}`;
}

/** The names of the members that should run while a slot serves. */
export function expectedMembers(cluster: ClusterRecord, name: SlotName = cluster.activeSlot): string[] {
  const { stack = [], spec } = slotOf(cluster, name);
  return [...stack, ...linksOf(spec).map((link) => listenerName(link, linkSlotOf(cluster, link)))];
}

export function memberOf(
  cluster: ClusterRecord,
  name: string,
  where: SlotName | undefined,
): MemberRecord | undefined {
  return cluster.members.find((each) => each.name === name && each.slot === where);
}

export function serverOf(
  cluster: ClusterRecord,
  where: SlotName = cluster.activeSlot,
): MemberRecord | undefined {
  return cluster.members.find((each) => each.role === 'server' && each.slot === where);
}

/** The port of a slot's server, whatever the distribution. */
export function serverPort(cluster: ClusterRecord, name: SlotName = cluster.activeSlot): number {
  const port = slotOf(cluster, name).ports.server;
  if (!port) throw new BatonError('NotAnswering', `slot ${name} of ${cluster.name} has not started yet`);
  return port;
}

export function backendOf(cluster: ClusterRecord, name: SlotName = cluster.activeSlot): string {
  return `${loopback}:${serverPort(cluster, name)}`;
}

export function advertisedOf({ front }: { front: Front }): string {
  return `${front.advertiseAddress}:${front.port}`;
}

/** Where a node or a person is sent: to the cluster's `address`, if it has one. */
export function entranceOf(record: { front: Front }, spec: ClusterSpec): string {
  const shared = sharedAddressOf(spec, record.front.port);
  return shared ? `${shared.name}:${shared.port}` : advertisedOf(record);
}

/** The names that the file adds to the server's certificate. */
export const extraNamesOf = (spec: ClusterSpec): string[] =>
  [spec.sans ?? [], sharedAddressOf(spec, 0)?.name ?? []].flat();

/** Where this host's own clients reach the front. */
export function frontAddress({ front }: { front: Pick<Front, 'bindAddress' | 'port'> }): {
  host: string;
  port: number;
} {
  return { host: front.bindAddress === '0.0.0.0' ? loopback : front.bindAddress, port: front.port };
}

/** What decides how a slot's apiserver behaves. */
export const serverSettingsOf = ({ spec, emulates }: SlotConfig): ServerSettings => ({ ...spec, emulates });

/** The version whose behaviour a slot's server has. A program that emulates a minor counts as that minor. */
export const actsAs = (config: SlotConfig): string =>
  emulatedVersion(serverSettingsOf(config)) ?? config.spec.version;

/** Whether the active slot is the one with which the cluster last served, as far as this host knows. */
export const knowsLastSlot = (record: ClusterRecord): boolean => !record.movedTo && !record.fromBackup;
