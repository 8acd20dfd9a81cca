import { type Consumer, type JsMsg, NatsError, nanos, StorageType, type StoredMsg } from 'nats';
import * as z from 'zod';
import { streams, subjects } from '../contract/subjects.ts';
import { BatonError, messageOf } from '../system/errors.ts';
import { sleep } from '../system/time.ts';
import type { Bus } from './connection.ts';
import { adviceFor, explainDenial } from './failures.ts';
import { hasAccounts } from './logins.ts';
import { describeCause, jetStreamFailure, jetStreamState } from './trouble.ts';

const jetStreamCodes = {
  notEnabled: 10039,
  noReplicas: 10074,
  noResources: 10023,
  storeFailed: 10077,
  noStream: 10059,
  noConsumer: 10014,
  noMessage: 10037,
  wrongSequence: 10071,
  wrongSequenceInCluster: 10164,
};

export function isJetStreamError(error: unknown, ...kinds: (keyof typeof jetStreamCodes)[]): boolean {
  return (
    error instanceof NatsError && kinds.some((kind) => error.api_error?.err_code === jetStreamCodes[kind])
  );
}

export function isConflict(error: unknown): boolean {
  return isJetStreamError(error, 'wrongSequence', 'wrongSequenceInCluster');
}

/** What the scheduler adds to its refusal of a limited login's read. */
const limitsRefusal = z.object({ description: z.string(), clusters: z.array(z.string()) });

/** The clusters to which this login is limited, if that is why a read was refused. */
export function limitsIn(error: unknown): string[] | undefined {
  const cause = error instanceof BatonError ? error.cause : error;
  return cause instanceof NatsError ? limitsRefusal.safeParse(cause.api_error).data?.clusters : undefined;
}

/** Any login can see the streams' names. If the streams are there, what nobody has heard was meant for the scheduler. */
async function hasStreams(bus: Bus): Promise<boolean> {
  const names = (await bus.manager()).streams.names().next();
  return (await names.catch((): string[] => [])).includes(streams.reports);
}

const schedulerAway = "roll-scheduler does not answer, or is older than NATS's config";

/** Rewords an error of the NATS library so that it names the part at fault. Any other error comes back as it is. */
export async function explained(bus: Bus, error: unknown): Promise<unknown> {
  if (!(error instanceof NatsError)) return error;
  const advice = adviceFor(bus.address, 'roll-scheduler');
  const noStreams = new BatonError('NotRunning', `NATS has none of Baton's streams: ${advice}`);
  if (isJetStreamError(error, 'noStream')) return noStreams;
  if (limitsIn(error))
    return new BatonError('NotAllowed', error.api_error?.description ?? '', { cause: error });
  if (isJetStreamError(error, 'storeFailed', 'noResources'))
    return jetStreamFailure(describeCause(error.api_error?.description ?? error.message));
  if (error.code !== 'TIMEOUT' && error.code !== '503') return explainDenial(error);

  const found = bus.connected && !bus.nats.isClosed() ? await jetStreamState(bus) : undefined;
  if (found?.state === 'failed') return jetStreamFailure(describeCause(found.cause));
  if (!found || found.state === 'silent')
    return new BatonError('NotRunning', 'NATS does not answer: run `baton doctor` on its machine');
  if (error.code === '503')
    return (await hasStreams(bus)) ? new BatonError('NotRunning', `${schedulerAway}: ${advice}`) : noStreams;
  return jetStreamFailure(
    found.state === 'unknown'
      ? 'NATS answers but its JetStream does not, as happens once its disk has been full'
      : "NATS's JetStream did not answer in time",
  );
}

/** For `catch`: rejects with the error explained. */
export function explain(bus: Bus): (error: unknown) => Promise<never> {
  return async (error) => Promise.reject(await explained(bus, error));
}

/** Throws `BadConfig` if this account has no JetStream, and another error while that is only unavailable. */
export async function requireJetStream(bus: Bus): Promise<void> {
  await (await bus.manager()).getAccountInfo().catch(async (error) => {
    // A JetStream that has shut itself off looks like one that was never enabled.
    const found = await jetStreamState(bus);
    if (found.state === 'failed') throw jetStreamFailure(describeCause(found.cause));
    const absent =
      error instanceof NatsError &&
      (error.api_error ? isJetStreamError(error, 'notEnabled') : error.code === '503');
    if (absent)
      throw new BatonError(
        'BadConfig',
        'NATS has no JetStream for this login: enable it, or check NATS_JS_DOMAIN',
      );
    throw explainDenial(error);
  });
}

/** In messages, not bytes: a limit in bytes is reserved up front, which a small server refuses. */
const keepFor = (days: number): { max_age: number; max_msgs: number } => ({
  max_age: nanos(days * 24 * 3.6e6),
  max_msgs: 1_000_000,
});

/** With new, empty streams, the stored requests would be forgotten and a repeated id would run again. */
async function refuseIfLeftBehind(bus: Bus): Promise<void> {
  const found = await jetStreamState(bus);
  if (found.state === 'silent') throw new Error('NATS does not answer its health check');
  if (found.state === 'sound' && found.leftBehind)
    throw new BatonError(
      'BadConfig',
      "Baton's streams are still in NATS's global account: stop the server, run `sh move-streams.sh` beside its nats.conf, and start it again",
    );
}

/** Makes the streams that are missing. An existing stream keeps its settings, but may gain a subject. */
export async function ensureStreams(bus: Bus, replicas: number): Promise<void> {
  const manager = await bus.manager();
  const wanted = [
    { name: streams.requests, subjects: [subjects.request('>')], ...keepFor(90) },
    { name: streams.events, subjects: ['baton.rolls.event.>'], ...keepFor(30) },
    // Reports are kept: they are how a repeated id is recognised.
    { name: streams.reports, subjects: ['baton.rolls.report.>'] },
    { name: streams.fleetReports, subjects: [subjects.fleetReport('>')] },
  ];
  for (const config of wanted) {
    await manager.streams.info(config.name).catch(async (error) => {
      if (!isJetStreamError(error, 'noStream')) throw error;
      // A store that has this stream has all that are in use.
      if (config.name === streams.requests) await refuseIfLeftBehind(bus);
      return manager.streams.add({ ...config, storage: StorageType.File, num_replicas: replicas });
    });
  }
  // Without accounts, any client could have a request stored under another's login.
  if (!(await hasAccounts(bus))) return;
  const signed = subjects.from('*', subjects.request('>'));
  const { subjects: present } = (await manager.streams.info(streams.requests)).config;
  if (!present.includes(signed))
    await manager.streams.update(streams.requests, { subjects: [...present, signed] });
}

export async function store(bus: Bus, subject: string, data: unknown): Promise<void> {
  await bus.jetStream().publish(subject, JSON.stringify(data)).catch(explain(bus));
}

/** Stores a message unless its subject already has one, however old. Returns whether it did. */
export async function storeOnce(bus: Bus, subject: string, data: unknown): Promise<boolean> {
  try {
    await bus.jetStream().publish(subject, JSON.stringify(data), { expect: { lastSubjectSequence: 0 } });
    return true;
  } catch (error) {
    if (!isConflict(error)) throw error;
    return false;
  }
}

async function lastMessage(bus: Bus, stream: string, subject: string): Promise<StoredMsg | undefined> {
  try {
    const manager = await bus.manager();
    return await manager.streams.getMessage(stream, { last_by_subj: subject });
  } catch (error) {
    if (isJetStreamError(error, 'noMessage')) return undefined;
    throw await explained(bus, error);
  }
}

export async function lastStored(bus: Bus, stream: string, subject: string): Promise<unknown> {
  return (await lastMessage(bus, stream, subject))?.json();
}

async function lastSequence(bus: Bus, stream: string): Promise<number> {
  const manager = await bus.manager();
  const { state } = await manager.streams.info(stream).catch(explain(bus));
  return state.last_seq;
}

export interface ReadOptions {
  /** `past` ends at the newest message, `live` starts after it, and `all` does neither. */
  range: 'past' | 'live' | 'all';
  /** With `past` or `all`: look no further back than this many of the stream's messages, whatever their subject. */
  last?: number;
  signal?: AbortSignal;
}

/** Undefined if the message is not JSON. */
export function jsonIn(message: JsMsg): unknown {
  try {
    return message.json();
  } catch {
    return undefined;
  }
}

/** A consumer for that range, or undefined if there is nothing to read. */
async function openRange(
  bus: Bus,
  stream: string,
  subject: string,
  options: ReadOptions,
): Promise<Consumer | undefined> {
  const { range, last, signal } = options;
  try {
    const back = range === 'live' ? 0 : last;
    const start = back === undefined ? 1 : Math.max(0, (await lastSequence(bus, stream)) - back) + 1;
    // This also finds out whether the login may read the subject. The library would ask for a consumer again and again.
    const newest = await lastMessage(bus, stream, subject);
    if (range === 'past' && (newest?.seq ?? 0) < start) return undefined;
    const wanted = { filterSubjects: subject, opt_start_seq: start };
    return await bus.jetStream().consumers.get(stream, wanted).catch(explain(bus));
  } catch (error) {
    // A limited login reads by way of the scheduler. Whoever waits for news waits for that too.
    if (range === 'past' || !messageOf(error).startsWith(schedulerAway)) throw error;
    await sleep(500);
    return signal?.aborted || bus.nats.isClosed() ? undefined : openRange(bus, stream, subject, options);
  }
}

/** A stream's messages on one subject, in order, also across reconnections. */
export async function* read(
  bus: Bus,
  stream: string,
  subject: string,
  options: ReadOptions,
): AsyncGenerator<unknown> {
  const { range, signal } = options;
  const consumer = await openRange(bus, stream, subject, options);
  if (!consumer) return;
  const messages = await consumer.consume({ expires: 5000 });
  const stop = (): void => messages.stop();
  signal?.addEventListener('abort', stop);
  bus.atClose.add(stop);
  try {
    if (signal?.aborted || bus.nats.isClosed()) return;
    for await (const message of messages) {
      yield jsonIn(message);
      if (range === 'past' && message.info.pending === 0) return;
    }
  } finally {
    signal?.removeEventListener('abort', stop);
    bus.atClose.delete(stop);
    stop();
    // The server would keep it for five minutes.
    consumer.delete().catch(() => {});
  }
}
