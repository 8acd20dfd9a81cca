import { randomUUID } from 'node:crypto';
import { dispatch } from '../contract/dispatch.ts';
import { type Answer, callEnvelope, pollMs } from '../contract/envelope.ts';
import { parseInput } from '../contract/parse.ts';
import { stamp, unwrapCommand } from '../contract/protocol.ts';
import { subjects } from '../contract/subjects.ts';
import type { Handlers, Verbs } from '../contract/verbs.ts';
import { BatonError, failureOf } from '../system/errors.ts';
import type { Logger } from '../system/log.ts';
import { redact } from '../system/redact.ts';
import { within } from '../system/time.ts';
import type { Bus } from './connection.ts';
import { Freshness } from './freshness.ts';
import { hasAccounts, readSubject } from './logins.ts';
import { explained } from './streams.ts';

const keepAnswerMs = 30_000;
const mostRunning = 10_000;

interface Job {
  answer: Promise<Answer>;
  progress: { note?: string };
}

interface ServeOptions {
  subjectOf?: (verb: string, input: unknown) => string;
  /** With this deadline, calls without an envelope are taken too. */
  plainTimeoutMs?: number;
  /** Fills in what the subject says of a call without an envelope. */
  plainInput?: (subject: string, body: unknown) => unknown;
  /** With this, calls from people's accounts are taken too. `sole` is the login of any other call, if that is known. */
  logins?: { sole: string | undefined };
  /** For calls that no fence guards: none starts from a message that may be older than its caller's patience. */
  onlyFresh?: boolean;
  /** For a host's service: its name and its host's. It then takes only calls of its own protocol. */
  onHost?: string;
}

function decode(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new BatonError('BadRequest', 'the call is not JSON');
  }
}

/**
 * Answers `<prefix>.<verb>`. After a restart a call runs again, so every handler is idempotent.
 * NATS grants rights by subject, so a call must come under the one that `subjectOf` gives for it.
 */
export function serve<V extends Verbs>(
  bus: Bus,
  prefix: string,
  verbs: V,
  handlers: Handlers<V>,
  log: Logger,
  {
    subjectOf = (verb): string => verb,
    plainTimeoutMs,
    plainInput = (_, body): unknown => body,
    logins,
    onlyFresh,
    onHost,
  }: ServeOptions = {},
): void {
  const jobs = new Map<string, Job>();
  const freshness = onlyFresh ? new Freshness() : undefined;
  let running = 0;

  function failed(error: unknown, verb: string): Answer {
    const { code, message } = failureOf(error);
    if (code === 'Internal') log.error({ verb, err: error }, 'a command failed');
    return { status: 'failed', failure: { code, message: redact(message) } };
  }

  function jobFor(subject: string, verb: string, envelope: unknown, login: string | undefined): Job {
    const { call, timeoutMs, input, echo } = parseInput(callEnvelope, envelope, 'BadRequest');
    if (subject !== subjectOf(verb, input))
      throw new BatonError('NotAllowed', `this call belongs under ${prefix}.${subjectOf(verb, input)}`);
    const key = `${login} ${subject} ${call}`;
    const known = jobs.get(key);
    if (known) return known;
    // A caller that still waits asks again at once.
    if (freshness && echo !== undefined && !freshness.isFresh(echo))
      return { answer: Promise.resolve({ status: 'working', echo: freshness.newEcho() }), progress: {} };
    if (running >= mostRunning)
      throw new BatonError('Busy', `${prefix} has ${mostRunning} calls in progress`);
    running++;
    const deadline = new AbortController();
    const timer = setTimeout(
      () => deadline.abort(new BatonError('Timeout', `${verb} passed its deadline`)),
      timeoutMs,
    );
    const progress: Job['progress'] = {};
    const note = (latest: string): void => {
      progress.note = redact(latest);
    };
    const answer = dispatch(prefix, verbs, handlers, verb, input, {
      call,
      login,
      signal: deadline.signal,
      note,
    })
      .then((output): Answer => ({ status: 'done', output }))
      .catch(async (error) => failed(await explained(bus, error), verb))
      .finally(() => {
        running--;
        clearTimeout(timer);
        setTimeout(() => jobs.delete(key), keepAnswerMs).unref();
      });
    jobs.set(key, { answer, progress });
    return { answer, progress };
  }

  async function answerTo(heardAs: string, text: string): Promise<Answer> {
    const sent = readSubject(heardAs);
    const subject = sent.subject.slice(prefix.length + 1);
    const [verb = ''] = subject.split('.');
    try {
      const body = onHost ? unwrapCommand(decode(text), onHost) : decode(text || '{}');
      const login = sent.login && (await hasAccounts(bus)) ? sent.login : logins?.sole;
      // A client that sends the input alone gets one answer, when the work is done.
      if (plainTimeoutMs && !Object.hasOwn(Object(body), 'call'))
        return await jobFor(
          subject,
          verb,
          { call: randomUUID(), timeoutMs: plainTimeoutMs, input: plainInput(subject, body) },
          login,
        ).answer;
      const job = jobFor(subject, verb, body, login);
      return (await within(job.answer, pollMs)) ?? { status: 'working', ...job.progress };
    } catch (error) {
      return failed(await explained(bus, error), verb);
    }
  }

  bus.respond(prefix, (subject, text) =>
    answerTo(subject, text).then((answer) => (onHost ? stamp(answer) : answer)),
  );
  if (logins) bus.respond(subjects.from('*', prefix), answerTo);
}
