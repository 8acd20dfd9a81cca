import { z } from 'zod';
import { Bucket } from '../../shared/bus/bucket.ts';
import type { Bus } from '../../shared/bus/connection.ts';
import { ensureStreams } from '../../shared/bus/streams.ts';
import type { ServiceContext } from '../../shared/service.ts';
import { type Roll, rollState } from './machine/state.ts';

const placement = z.object({ host: z.string() });
const queue = z.object({ entries: z.array(z.object({ id: z.string(), repair: z.boolean() })) });
const lock = z.object({ owner: z.string().optional() });

/** The first entry is the roll under way. */
export type Queue = z.infer<typeof queue>;

/** A scheduler keeps nothing of its own: all of it is here, for any other to take over. */
export interface Scheduler extends Pick<ServiceContext, 'config' | 'log' | 'signal'> {
  bus: Bus;
  /** By cluster. */
  index: Bucket<z.infer<typeof placement>>;
  queues: Bucket<Queue>;
  locks: Bucket<z.infer<typeof lock>>;
  /** By `rollKey`, until the roll's report is stored. */
  rolls: Bucket<Roll>;
}

export const rollKey = (cluster: string, id: string): string => `${cluster}.${id}`;

export async function openScheduler({ config, log, signal }: ServiceContext, bus: Bus): Promise<Scheduler> {
  await ensureStreams(bus);
  return {
    config,
    log,
    signal,
    bus,
    index: await Bucket.open(bus, 'BATON_CLUSTERS', placement),
    queues: await Bucket.open(bus, 'BATON_QUEUES', queue),
    locks: await Bucket.open(bus, 'BATON_LOCKS', lock),
    rolls: await Bucket.open(bus, 'BATON_ROLLS', rollState),
  };
}
