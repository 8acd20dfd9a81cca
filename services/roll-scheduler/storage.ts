import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { Bucket } from '../../shared/bus/bucket.ts';
import type { Bus } from '../../shared/bus/connection.ts';
import { type Place, place } from '../../shared/bus/consumer.ts';
import { ensureStreams, isJetStreamError, requireJetStream } from '../../shared/bus/streams.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { lineup } from '../../shared/contract/lineup.ts';
import { operation } from '../../shared/contract/operation.ts';
import { isBetweenFormats } from '../../shared/host/downgrade.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { sleep } from '../../shared/system/time.ts';
import type { Channel } from './channel/state.ts';
import { channelState } from './channel/state.ts';
import { type Fleet, fleetState } from './fleet/state.ts';
import type { Meter } from './metrics.ts';
import { rollMigrations } from './operations/migrations.ts';
import { decision, takenDecision } from './operations/orders.ts';
import { askedOf, type Roll, rollState } from './operations/state.ts';
import type { World } from './operations/step.ts';

const placement = z.object({
  /** With a lineup, this is one of its replicas. */
  host: z.string(),
  lineup: lineup.optional(),
  /** NATS has lost this entry, and it was put back from a copy. Its host has not answered since. */
  recalled: z.boolean().optional(),
});
export type Placement = z.infer<typeof placement>;

const queue = z.object({
  entries: z.array(
    z.object({
      id: z.string(),
      /** Whether it is urgent, as a repair is. */
      repair: z.boolean(),
      /** It goes ahead of a roll that waits for a window. */
      pressing: z.boolean().optional(),
      decision: decision.optional(),
      /** Every decision so far, for the report. */
      decisions: z.array(takenDecision).optional(),
    }),
  ),
});
const wanted = z.object({
  generation: z.int(),
  spec: clusterSpec,
  served: z.boolean(),
  /** The `apply` call that wrote last. */
  appliedBy: z.string().optional(),
  /** The roll that leads to this spec, until that has ended. */
  order: z.object({ operation, digest: z.string() }).optional(),
});
export type Wanted = z.infer<typeof wanted>;
/** Without a spec, the fleet prunes the cluster. Without a fleet, the entry is empty. */
const staged = z.object({ fleet: z.string().optional(), spec: clusterSpec.optional() });
export type Staged = z.infer<typeof staged>;

const cordon = z.object({ cordoned: z.boolean() });
const lock = z.object({ owner: z.string().optional() });

/** The first entry is the roll under way. */
export type Queue = z.infer<typeof queue>;

/** A scheduler keeps nothing of its own: all of it is here, for any other to take over. */
export interface Scheduler extends Pick<ServiceContext, 'config' | 'layout' | 'log' | 'signal'> {
  bus: Bus;
  /** Its name as a lock's owner. */
  self: string;
  /** The login of a request that NATS has not renamed, if only one can have sent it. */
  soleLogin?: string;
  /** Absent unless the host's config asks for metrics. */
  meter?: Meter;
  /** By cluster. */
  index: Bucket<Placement>;
  wanted: Bucket<Wanted>;
  staged: Bucket<Staged>;
  queues: Bucket<Queue>;
  locks: Bucket<z.infer<typeof lock>>;
  /** By host. */
  cordons: Bucket<z.infer<typeof cordon>>;
  /** By `rollKey`, until the roll's report is stored. */
  rolls: Bucket<Roll>;
  /** By id, until the fleet's report is stored. */
  fleets: Bucket<Fleet>;
  /** By name. */
  channels: Bucket<Channel>;
  /** How far intake has come. It shares the locks' bucket. */
  places: Bucket<Place>;
}

export const rollKey = (cluster: string, id: string): string => `${cluster}.${id}`;

/** What the index says, which may lack a cluster. `findHost` also asks the hosts. */
export async function indexedHost({ index }: Scheduler, cluster: string): Promise<string | undefined> {
  return (await index.get(cluster)).value?.host;
}

export async function queueOf({ queues }: Scheduler, cluster: string): Promise<Queue['entries']> {
  return (await queues.get(cluster)).value?.entries ?? [];
}

/** The states of a cluster's queued operations, or of those `chosen`, in the queue's order. */
export async function queuedRolls(
  scheduler: Scheduler,
  cluster: string,
  chosen: (entry: Queue['entries'][number], at: number) => boolean = () => true,
): Promise<Roll[]> {
  const entries = (await queueOf(scheduler, cluster)).filter(chosen);
  const states = await Promise.all(entries.map(({ id }) => scheduler.rolls.get(rollKey(cluster, id))));
  return states.flatMap(({ value }) => (value ? { ...value, operation: askedOf(value) } : []));
}

/** Frees a cluster's name. */
export async function forgetCluster({ index, wanted }: Scheduler, cluster: string): Promise<void> {
  await wanted.delete(cluster);
  await index.delete(cluster);
}

export const worldOf = ({ config }: Scheduler): World => ({ now: Date.now(), bounds: config.bounds });

export async function openScheduler(
  { config, layout, log, signal }: ServiceContext,
  bus: Bus,
): Promise<Scheduler> {
  const { natsReplicas } = config;
  await requireJetStream(bus);
  await ensureStreams(bus, natsReplicas).catch((error) => {
    throw isJetStreamError(error, 'noReplicas')
      ? new BatonError('BadConfig', 'natsReplicas needs a NATS cluster, and this is a single server')
      : error;
  });
  // The release that this host may go back to could neither read an operation nor pursue a wanted spec.
  async function outsideUpgrade(): Promise<void> {
    if (!isBetweenFormats(layout)) return;
    log.warn('operations wait until `baton host upgrade` or `baton host rollback` has ended on this host');
    while (isBetweenFormats(layout)) await sleep(250, signal);
  }
  return {
    config,
    layout,
    log,
    signal,
    bus,
    self: randomUUID(),
    index: await Bucket.open(bus, 'BATON_CLUSTERS', placement, natsReplicas),
    wanted: (await Bucket.open(bus, 'BATON_WANTED', wanted, natsReplicas)).gatedBy(
      async ({ order }) => order && outsideUpgrade(),
    ),
    staged: await Bucket.open(bus, 'BATON_STAGED', staged, natsReplicas),
    queues: await Bucket.open(bus, 'BATON_QUEUES', queue, natsReplicas),
    locks: await Bucket.open(bus, 'BATON_LOCKS', lock, natsReplicas),
    cordons: await Bucket.open(bus, 'BATON_HOSTS', cordon, natsReplicas),
    places: await Bucket.open(bus, 'BATON_LOCKS', place, natsReplicas),
    fleets: await Bucket.open(bus, 'BATON_FLEETS', fleetState, natsReplicas),
    channels: await Bucket.open(bus, 'BATON_CHANNELS', channelState, natsReplicas),
    rolls: (await Bucket.open(bus, 'BATON_ROLLS', rollState, natsReplicas, rollMigrations)).gatedBy(
      outsideUpgrade,
    ),
  };
}
