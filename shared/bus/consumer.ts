import {
  AckPolicy,
  type ConsumerConfig,
  type ConsumerInfo,
  DeliverPolicy,
  type MsgRequest,
  nanos,
  RetentionPolicy,
} from 'nats';
import * as z from 'zod';
import { timestamp } from '../system/time.ts';
import type { Bucket } from './bucket.ts';
import type { Bus } from './connection.ts';
import { isJetStreamError } from './streams.ts';

/** The time tells messages apart also after a stream has lost some, or has been made anew. */
export const place = z.object({ sequence: z.number(), storedAt: z.number() });
export type Place = z.infer<typeof place>;

export interface Stored extends Place {
  subject: string;
  data: Uint8Array;
}

export interface Delivery extends Stored {
  /** How often it has been handed out, this time included. */
  deliveries: number;
  /** How many wait behind it. */
  backlog: number;
}

interface Reader {
  stream: string;
  name: string;
  /** Where the last handled message is noted, apart from the consumer's own account. */
  places: Bucket<Place>;
}

/** If the last handled message is lost, a new consumer begins this long before its time, since clocks step. */
const overlapMs = 24 * 3.6e6;

/** No cluster has such a name. */
const placeKey = (name: string): string => `_${name}`;

/** By way of nanoseconds in a float, as a delivery's time comes, so that the two agree to the last digit. */
function millis(time: string): number {
  const [, whole, fraction = ''] = /^(.*?)(?:\.(\d+))?Z$/.exec(time) ?? [];
  return Math.floor(Number(`${Date.parse(`${whole}Z`) / 1000}${fraction.padEnd(9, '0')}`) / 1e6);
}

/** The message at `sequence` or, given a subject, the first on it from there. */
export async function findStored(
  bus: Bus,
  stream: string,
  sequence: number,
  subject?: string,
): Promise<Stored | undefined> {
  if (sequence === 0) return undefined;
  try {
    const query = { seq: sequence, next_by_subj: subject } as MsgRequest;
    const found = await (await bus.manager()).streams.getMessage(stream, query);
    return {
      subject: found.subject,
      data: found.data,
      sequence: found.seq,
      storedAt: millis(found.timestamp),
    };
  } catch (error) {
    if (isJetStreamError(error, 'noMessage')) return undefined;
    throw error;
  }
}

/**
 * Where a new consumer must begin, or undefined if this one will do. After a power cut a stream can be older
 * than its consumer. It then gives new messages numbers that the consumer has passed, and would never deliver.
 */
async function newStart(
  bus: Bus,
  stream: string,
  info: ConsumerInfo | undefined,
  last: Place | undefined,
): Promise<Partial<ConsumerConfig> | undefined> {
  const { state, config } = await (await bus.manager()).streams.info(stream);
  const pastTheEnd = (info?.delivered.stream_seq ?? 0) > state.last_seq;
  // Such a stream keeps nothing that was handled, and may drop the rest with its consumer.
  if (config.retention !== RetentionPolicy.Limits) return info && !pastTheEnd ? undefined : {};

  const floor = info?.ack_floor.stream_seq ?? 0;
  if (last && last.sequence <= state.last_seq) {
    const there = await findStored(bus, stream, last.sequence);
    if (!there || there.storedAt === last.storedAt) {
      if (info && !pastTheEnd && floor <= last.sequence) return undefined;
      return { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: last.sequence + 1 };
    }
  }
  if (!last && !info) return {};
  if (!last && !pastTheEnd && floor === 0) return undefined;
  const handled = last ?? (await findStored(bus, stream, Math.min(floor, state.last_seq)));
  return {
    deliver_policy: DeliverPolicy.StartTime,
    opt_start_time: timestamp((handled?.storedAt ?? Date.now()) - overlapMs),
  };
}

async function ensureConsumer(bus: Bus, { stream, name, places }: Reader): Promise<void> {
  const { consumers } = await bus.manager();
  const info = await consumers
    .info(stream, name)
    .catch((error) => (isJetStreamError(error, 'noConsumer') ? undefined : Promise.reject(error)));
  const { value: last, revision } = await places.get(placeKey(name));
  const note = async (sequence: number): Promise<void> => {
    const storedAt = (await findStored(bus, stream, sequence))?.storedAt ?? last?.storedAt ?? Date.now();
    await places.swap(placeKey(name), revision, { sequence, storedAt });
  };

  const start = await newStart(bus, stream, info, last);
  if (info && !start) {
    if (!last) await note(info.ack_floor.stream_seq);
    return;
  }
  if (info) await consumers.delete(stream, name);
  const { delivered } = await consumers.add(stream, {
    durable_name: name,
    ack_policy: AckPolicy.Explicit,
    max_ack_pending: 1,
    ack_wait: nanos(3000),
    ...start,
  });
  await note(delivered.stream_seq);
}

/**
 * Hands each message to `handle`, one at a time across all consumers of that name, so in stream
 * order. If `handle` rejects, so does this, and the message comes again. A handled message may also come again.
 */
export async function consume(
  bus: Bus,
  reader: Reader,
  signal: AbortSignal,
  handle: (delivery: Delivery) => Promise<void>,
): Promise<void> {
  await ensureConsumer(bus, reader);
  const consumer = await bus.jetStream().consumers.get(reader.stream, reader.name);
  while (!signal.aborted) {
    const message = await consumer.next({ expires: 5000 });
    if (!message) continue;
    const { streamSequence, timestampNanos, redeliveryCount, pending } = message.info;
    const at = { sequence: streamSequence, storedAt: Math.floor(timestampNanos / 1e6) };
    // NATS has restarted meanwhile. To note this place would hide that the consumer had outrun the stream.
    if (signal.aborted) return message.nak();
    await handle({
      ...at,
      subject: message.subject,
      data: message.data,
      deliveries: redeliveryCount,
      backlog: pending,
    });
    await reader.places.change(placeKey(reader.name), () => at);
    message.ack();
  }
}
