import * as z from 'zod';
import { clusterSpec, type LinkName, linkName, linksOf } from '../contract/cluster.ts';
import { failure, type SlotName, slot } from '../contract/fields.ts';
import { clusterState, ending, type Front, front, type Permit } from '../contract/host.ts';
import { findings } from '../contract/report.ts';
import { storeStatus } from '../contract/status.ts';
import { BatonError, hasCode, messageOf } from '../system/errors.ts';
import { listIfPresent } from '../system/files.ts';
import { loopback } from '../system/ports.ts';
import { instance } from '../system/runner/runner.ts';
import { NewerFormat, readStored } from '../system/stored.ts';
import { adoption } from './adoption.ts';
import { customDistribution } from './definitions.ts';
import type { Layout } from './layout.ts';

const program = z.object({ path: z.string(), version: z.string(), digest: z.string() });
export type Program = z.infer<typeof program>;

const programs = z.record(z.string(), program);
export type Programs = z.infer<typeof programs>;

const ports = z.record(z.string(), z.number());

/** SHA-256 of each CA that a server was running with when it passed its gate. */
const authorities = z.object({ server: z.string(), client: z.string(), requestHeader: z.string() });
export type CaDigests = z.infer<typeof authorities>;

const slotConfig = z.object({
  spec: clusterSpec,
  /** As the host's config had it when the slot was planned, so that a later edit cannot break a restart. */
  custom: customDistribution.optional(),
  /** The minor that Baton, and not the user, has made the spec's flags emulate. */
  emulates: z.string().optional(),
});
/** All that decides which members a slot has. */
export type SlotConfig = z.infer<typeof slotConfig>;

/** A recipe with its programs. */
export const pinnedConfig = slotConfig.extend({ programs });
export type PinnedConfig = z.infer<typeof pinnedConfig>;

const slotRecord = slotConfig.extend({
  programs,
  ports,
  /** The names of the members that run while this slot serves. */
  stack: z.array(z.string()).optional(),
  authorities: authorities.optional(),
});
export type SlotRecord = z.infer<typeof slotRecord>;

/** A process that was started and has not been stopped. It may have died. */
const member = z.object({
  name: z.string(),
  slot: slot.optional(),
  role: z.enum(['store', 'vault', 'server', 'controller', 'addon', 'link']),
  /** The lease in `kube-system` that a controller holds while it leads. */
  lease: z.string().optional(),
  /** The leases of the controllers that a server runs within itself. */
  innerLeases: z.array(z.string()).optional(),
  /** A link's listener. It has a slot of its link's, and none of the cluster's. */
  link: z.object({ name: linkName, slot }).optional(),
  /** It may become another program or rewrite its arguments, so /proc says nothing of them. */
  opaque: z.boolean().optional(),
  startedAt: z.string().optional(),
  program: z.string(),
  digest: z.string(),
  args: z.array(z.string()),
  stopSignal: z.enum(['SIGTERM', 'SIGINT']),
  instance,
  /** Whether it has passed its gate. */
  ready: z.boolean(),
});
export type MemberRecord = z.infer<typeof member>;

const roll = z.object({
  id: z.string(),
  from: slot,
  to: slot,
  /**
   * `retiring`: the controllers are moving, and the front can still go back. `stopping`: the old
   * server has been signalled. `undoing`: the new slot is being removed.
   */
  stage: z.enum(['claimed', 'placing', 'placed', 'committed', 'retiring', 'stopping', 'undoing']),
  /** `shared` has the programs of the members without a slot that the roll adds. */
  target: pinnedConfig.extend({ shared: programs.optional(), rollback: z.boolean().optional() }).optional(),
  undo: z.object({ outcome: z.enum(['aborted', 'rolledBack']), failure }).optional(),
  findings,
  holdersStoppedAt: ending.shape.holdersStoppedAt,
});
export type HostRoll = z.infer<typeof roll>;

/** The journal of a restore. While there is one, nothing else starts a member. */
const restoring = z.object({
  /** `loaded`: the data is the backup's. `starting`: so are the keys and settings. */
  stage: z.enum(['saving', 'loading', 'loaded', 'starting']),
  source: z.string(),
  target: pinnedConfig,
  /** Without it, the store is left as it is. */
  withData: z.boolean(),
  /** Whether the backup's copies stand in for the user's audit policy and encryption config. */
  withSettings: z.boolean(),
  force: z.boolean(),
  saved: z.string().optional(),
  /** The call that began it, if that was no roll. */
  call: z.string().optional(),
  /** How it went wrong. It is `aborted` if all is as it was. */
  fault: z.object({ outcome: z.enum(['aborted', 'failed']), failure }).optional(),
});
export type Restoring = z.infer<typeof restoring>;

const record = z.object({
  name: z.string(),
  /** Also in its store and its backups. A cluster from before ids gets it when its store is first checked. */
  id: z.string().optional(),
  /** New whenever the cluster is created, or started after a delete. */
  incarnation: z.string().optional(),
  state: clusterState,
  /** The commit point: the front follows it. */
  activeSlot: slot,
  front,
  slots: z.partialRecord(slot, slotRecord),
  /** For the members without a slot. */
  shared: z.object({ programs, ports }),
  links: z
    .partialRecord(linkName, z.object({ activeSlot: slot, tickets: z.partialRecord(slot, z.string()) }))
    .optional(),
  /** In the order in which they started. */
  members: z.array(member),
  fence: z.number(),
  roll: roll.optional(),
  recentRolls: z.array(z.object({ id: z.string(), ending })),
  lastBackup: z.string().optional(),
  /** What served before the roll `by` changed it. */
  previous: pinnedConfig.extend({ by: z.string() }).optional(),
  restoring: restoring.optional(),
  /** The answer to the call that last brought it up from a backup, in case that is made again. */
  recreated: z.object({ call: z.string(), restored: z.string(), backup: z.string() }).partial().optional(),
  recreatedAt: z.string().optional(),
  backups: z
    .object({
      lastAt: z.string().optional(),
      /** The last try of the schedule, and whether it has left no backup. */
      scheduledAt: z.string().optional(),
      unfinished: z.boolean().optional(),
      /** The names of those that are still to be copied off the host. */
      uncopied: z.array(z.string()).optional(),
      copyTriedAt: z.string().optional(),
      problem: z.string().optional(),
    })
    .optional(),
  store: storeStatus.optional(),
  /** Why a member stays down. */
  trouble: z.object({ member: z.string(), failure }).optional(),
  /** The mark of ownership in the user's database under which this host may run it. */
  owner: z.string().optional(),
  /** The host that has taken it over. */
  movedTo: z.string().optional(),
  adoption: adoption.optional(),
  /** What was in its directory before its first start, which that start must leave if it fails. */
  foundFiles: z.array(z.string()).optional(),
  /** When it first served. */
  createdAt: z.string().optional(),
  /** When it was last stopped. No client has written since. */
  stoppedAt: z.string().optional(),
  /** It is stopped, and its store runs for a backup. */
  storeOpen: z.boolean().optional(),
});

/** A cluster as its host knows it. Only slot-placer writes it. */
export type ClusterRecord = z.infer<typeof record>;

export function recordedClusters(layout: Layout): string[] {
  return listIfPresent(layout.records)
    .filter((file) => file.endsWith('.json'))
    .map((file) => file.slice(0, -'.json'.length));
}

export function findRecordCopy(layout: Layout, cluster: string): ClusterRecord | undefined {
  try {
    return readStored(layout.recordCopy(cluster), record.parse);
  } catch {
    return undefined;
  }
}

export function findRecord(layout: Layout, cluster: string): ClusterRecord | undefined {
  try {
    return readStored(layout.record(cluster), record.parse);
  } catch (error) {
    if (error instanceof NewerFormat) throw error;
    if (!hasCode(error, 'DamagedState') || !findRecordCopy(layout, cluster)) throw error;
    const remedy = `cp ${layout.recordCopy(cluster)} ${layout.record(cluster)}`;
    throw new BatonError(
      'DamagedState',
      `${messageOf(error)}. This puts back what was last written: ${remedy}`,
    );
  }
}

/** The clusters that have not been deleted. */
export function liveRecords(layout: Layout): ClusterRecord[] {
  return recordedClusters(layout)
    .flatMap((name) => findRecord(layout, name) ?? [])
    .filter(({ state }) => state !== 'stopped');
}

export function readRecord(layout: Layout, cluster: string): ClusterRecord {
  const found = findRecord(layout, cluster);
  if (!found) throw new BatonError('UnknownCluster', `this host has no cluster "${cluster}"`);
  return found;
}

export const incarnationOf = ({ incarnation = 'first' }: ClusterRecord): string => incarnation;

export function slotOf(cluster: ClusterRecord, name: SlotName = cluster.activeSlot): SlotRecord {
  const found = cluster.slots[name];
  if (!found) throw new BatonError('DamagedState', `the record of ${cluster.name} has no slot ${name}`);
  return found;
}

/** Without it there is no endpoint to keep, and no node, pod or lease to follow. */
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

export function advertisedOf({ front }: ClusterRecord): string {
  return `${front.advertiseAddress}:${front.port}`;
}

/** Where this host's own clients reach the front. */
export function frontAddress({ front }: { front: Pick<Front, 'bindAddress' | 'port'> }): {
  host: string;
  port: number;
} {
  return { host: front.bindAddress === '0.0.0.0' ? loopback : front.bindAddress, port: front.port };
}

export function checkFence(cluster: ClusterRecord, { id, fence }: Permit): void {
  const known = cluster.roll?.id === id || cluster.recentRolls.some((each) => each.id === id);
  if (fence !== cluster.fence || !known) {
    throw new BatonError(
      'Fenced',
      `roll ${id} holds fence ${fence}, and ${cluster.name} is at ${cluster.fence}`,
    );
  }
}

/** The record, for a command that may act only while its permit is the latest. */
export function readFenced(layout: Layout, permit: Permit): ClusterRecord {
  const cluster = readRecord(layout, permit.cluster);
  checkFence(cluster, permit);
  return cluster;
}

/** Throws unless the cluster has been created and not deleted. */
export function requireServing(cluster: ClusterRecord): ClusterRecord {
  if (cluster.state === 'running') return cluster;
  if (cluster.movedTo)
    throw new BatonError('Moved', `${cluster.name} was recovered on host ${cluster.movedTo}`);
  if (cluster.state === 'creating') throw new BatonError('Busy', `${cluster.name} is being created`);
  throw new BatonError(
    'ClusterDeleted',
    `${cluster.name} was deleted: \`baton apply\` starts it again on its data`,
  );
}
