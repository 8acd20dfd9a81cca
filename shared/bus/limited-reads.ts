// NATS grants rights by subject, but a call to JetStream names the messages that it wants in its body, or through a
// consumer. So the calls of a login that is limited to some clusters come to the scheduler, which passes on those that
// stay within them.
import { type Msg, NatsError, type Payload } from 'nats';
import * as z from 'zod';
import { inboxOf, type Person } from '../contract/role.ts';
import type { Bus } from './connection.ts';
import { hasAccounts, readSubject } from './logins.ts';
import { resultStreams } from './roles.ts';
import { isJetStreamError } from './streams.ts';

const root = 'baton.limited';

/** What the server puts before each such call. */
export const limitedPrefix = ({ kind, name, clusters = [] }: Person): string =>
  `${root}.${kind}.${name}.${clusters.join(',')}`;

/** Where the scheduler sends such a login's pull. */
export const passedPull = (stream: string, consumer: string): string => `baton.pull.${stream}.${consumer}`;

/** As long as the clients' libraries wait. */
const answerMs = 5000;
/** A call's subjects and names go into subjects of the scheduler's, which the server disconnects for a line that is too long. */
const longestName = 1024;

interface Call {
  subject: string;
  text: string;
  clusters: string[];
}

/** Whether a subject or a filter matches nothing of any other cluster. */
function isWithin(clusters: string[], filter = ''): boolean {
  const [, cluster = ''] =
    /^baton\.rolls\.(?:request|event|report)\.([^.]+)/.exec(readSubject(filter).subject) ?? [];
  return clusters.includes(cluster);
}

/** The server ignores the case of a field's name, so a field in any other spelling could replace one that was checked. */
const plainNames = z.record(z.string().regex(/^[a-z_]+$/), z.unknown());

/** The bodies that keep a call within those clusters. */
function bodiesFor(clusters: string[]): Record<'info' | 'get', z.ZodType> & {
  create: z.ZodType<{ config: { name?: string; durable_name?: string } }>;
} {
  const filter = z.string().refine((value) => isWithin(clusters, value));
  const name = z.string().max(longestName).optional();
  // nats-server 2.9 would ignore a list of filters, and deliver everything.
  const config = z.looseObject({
    name,
    durable_name: name,
    filter_subject: filter,
    filter_subjects: z.tuple([]).nullish(),
  });
  return {
    info: z.strictObject({
      subjects_filter: filter.optional(),
      offset: z.int().optional(),
      deleted_details: z.boolean().optional(),
    }),
    get: z.union([
      z.strictObject({ last_by_subj: filter, seq: z.literal(0).nullish() }),
      z.strictObject({ next_by_subj: filter, seq: z.int().nullish() }),
    ]),
    create: plainNames.pipe(z.looseObject({ config: plainNames.pipe(config) })),
  };
}

/** The stream and the consumer that an acknowledgement is for. Its second form begins with a domain and an account. */
function acknowledged(subject: string): string[] {
  const tokens = subject.split('.');
  if (tokens.length === 9) return tokens.slice(2, 4);
  return tokens.length > 10 ? tokens.slice(4, 6) : [];
}

/** The text to pass on, or undefined if the call could show something of another cluster. */
async function vet(bus: Bus, { subject, text, clusters }: Call): Promise<string | undefined> {
  const { consumers } = await bus.manager();
  const mayUse = async ([stream = '', name = '']: string[]): Promise<boolean> =>
    resultStreams.includes(stream) &&
    isWithin(clusters, (await consumers.info(stream, name)).config.filter_subject);
  if (subject.startsWith('$JS.ACK.')) return (await mayUse(acknowledged(subject))) ? text : undefined;

  const [, verb, rest = ''] =
    /^\$JS\.API\.(STREAM\.(?:INFO|MSG\.GET)|CONSUMER\.(?:(?:DURABLE\.)?CREATE|INFO|DELETE|MSG\.NEXT))\.(.+)$/.exec(
      subject,
    ) ?? [];
  const [stream = '', name] = rest.split('.');
  if (!verb) return undefined;
  if (verb.startsWith('CONSUMER') && !verb.endsWith('CREATE'))
    return (await mayUse([stream, name ?? ''])) ? text : undefined;

  // The body is written anew, so that the server reads exactly what was checked.
  const [bodies, body] = [bodiesFor(clusters), JSON.parse(text || '{}')];
  if (verb.startsWith('STREAM'))
    return bodies[verb === 'STREAM.INFO' ? 'info' : 'get'].safeParse(body).success
      ? JSON.stringify(body)
      : undefined;
  const config = bodies.create.safeParse(body).data?.config;
  if (!config) return undefined;
  // To create a consumer that exists is to take it over.
  for (const each of new Set([name, config.name, config.durable_name])) {
    const isFree = (error: unknown): boolean | Promise<never> =>
      isJetStreamError(error, 'noConsumer') || Promise.reject(error);
    if (each && !(await mayUse([stream, each]).catch(isFree))) return undefined;
  }
  return JSON.stringify(body);
}

/** JetStream's answer to a call, or a refusal in the same form. */
async function answerTo(bus: Bus, call: Call): Promise<Payload> {
  const { subject, clusters } = call;
  const description = `this NATS login may read only about ${clusters.join(', ')}, by a subject that names one cluster`;
  const refusal = { code: 403, description, clusters };
  try {
    const text = await vet(bus, call);
    if (text === undefined) return JSON.stringify({ error: refusal });
    return (await bus.nats.request(subject, text, { timeout: answerMs })).data;
  } catch (error) {
    if (!(error instanceof NatsError && error.api_error)) throw error;
    return JSON.stringify({ error: error.api_error });
  }
}

async function pass(bus: Bus, message: Msg): Promise<void> {
  const [kind, name = '', list = '', ...rest] = message.subject.slice(root.length + 1).split('.');
  const call = { subject: rest.join('.'), text: message.string(), clusters: list.split(',') };
  const { reply } = message;
  // The answer is sent with the scheduler's rights, so it could otherwise be aimed at any subject.
  const isToInbox = !reply || reply.startsWith(`${inboxOf({ kind, name } as Person)}.`);
  if (`${call.subject}${reply}`.length > longestName) return;
  if (!message.subject.startsWith(`${root}.`) || !isToInbox || !(await hasAccounts(bus))) return;
  const [, stream = '', consumer] =
    /^\$JS\.API\.CONSUMER\.MSG\.NEXT\.([^.]+)\.([^.]+)$/.exec(call.subject) ?? [];
  const isAck = call.subject.startsWith('$JS.ACK.');
  if (!consumer && !isAck) return void message.respond(await answerTo(bus, call));
  // These get no refusal, which the caller would take for a message or for a confirmation.
  if ((await vet(bus, call)) === undefined) return;
  if (consumer) bus.nats.publish(passedPull(stream, consumer), call.text, { reply });
  else message.respond((await bus.nats.request(call.subject, call.text, { timeout: answerMs })).data);
}

export function serveLimitedReads(bus: Bus): void {
  // A call that fails here gets no answer, as when NATS is away.
  bus.listen(`${root}.>`, root, (message) => void pass(bus, message).catch(() => {}));
}
