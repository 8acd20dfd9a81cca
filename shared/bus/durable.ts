import { AckPolicy, type Consumer, type JsMsg, NatsError, nanos } from 'nats';
import { BatonError } from '../system/errors.ts';
import { sleep } from '../system/time.ts';
import type { Bus } from './connection.ts';
import { explain, explained, isJetStreamError, jsonIn, limitsIn } from './streams.ts';

/** How long the message of a reader that has died waits for the next. */
const ackWaitMs = 10_000;
const pullMs = 1000;

interface Bookmark {
  stream: string;
  subject: string;
  name: string;
}

async function open(bus: Bus, { stream, subject, name }: Bookmark): Promise<Consumer> {
  const { consumers } = await bus.manager();
  const { config } = await consumers.info(stream, name).catch((error) => {
    if (!isJetStreamError(error, 'noConsumer')) throw error;
    return consumers.add(stream, {
      durable_name: name,
      filter_subject: subject,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ackWaitMs),
      max_ack_pending: 1,
    });
  });
  if (config.filter_subject !== subject)
    throw new BatonError('BadRequest', `the name ${name} is taken by a reader of ${config.filter_subject}`);
  return bus.jetStream().consumers.get(stream, name);
}

/** A stream's messages from where the last reader of that name left off. One counts as read when the next is asked for. */
export async function* readDurably(
  bus: Bus,
  bookmark: Bookmark,
  signal?: AbortSignal,
): AsyncGenerator<unknown> {
  let consumer: Consumer | undefined = await open(bus, bookmark).catch(explain(bus));
  while (!signal?.aborted && !bus.nats.isClosed()) {
    let message: JsMsg | null = null;
    try {
      consumer ??= await open(bus, bookmark);
      message = await consumer.next({ expires: pullMs });
    } catch (error) {
      if (
        error instanceof BatonError ||
        limitsIn(error) ||
        (error instanceof NatsError && error.isPermissionError())
      )
        throw await explained(bus, error);
      // NATS is away, or has come back without the consumer.
      consumer = undefined;
      await sleep(pullMs);
    }
    if (message) yield* lend(bus, message);
  }
}

async function* lend(bus: Bus, message: JsMsg): AsyncGenerator<unknown> {
  const isOpen = (): boolean => !bus.nats.isClosed();
  const beat = setInterval(() => isOpen() && message.working(), ackWaitMs / 4).unref();
  let read = false;
  try {
    yield jsonIn(message);
    read = true;
  } finally {
    clearInterval(beat);
    // If either word is lost, the message comes again.
    if (read) await message.ackAck().catch(() => {});
    else if (isOpen()) {
      message.nak();
      if (bus.connected) await bus.nats.flush().catch(() => {});
    }
  }
}
