import { randomUUID } from 'node:crypto';
import { formatDuration } from '../contract/duration.ts';
import { answerEnvelope, answerWaitMs, pollMs } from '../contract/envelope.ts';
import { checkAnswer, wrap } from '../contract/protocol.ts';
import type { InputOf, OutputOf, Verb } from '../contract/verbs.ts';
import { BatonError } from '../system/errors.ts';
import { sleep } from '../system/time.ts';
import type { Bus } from './connection.ts';

export interface CallOptions {
  /** The command's deadline. */
  timeoutMs: number;
  /** How long the service may be absent or silent. With 0, it is asked once. */
  patienceMs: number;
  /** A shorter patience, for when NATS says that nobody listens. */
  absenceMs?: number;
  signal?: AbortSignal;
  onNote?: (note: string) => void;
}

interface Target<V> {
  subject: string;
  replies?: string;
  /** Names the service in errors. */
  who: string;
  verb: V;
  /** A host's service must speak the same protocol. */
  onHost?: boolean;
}

/** An echo is good for a moment, so calls that follow each other need no new one. */
const echoes = new WeakMap<Bus, string>();

/** Sends a command and waits for its result. */
export async function call<V extends Verb>(
  bus: Bus,
  { subject, replies, who, verb, onHost }: Target<V>,
  input: InputOf<V>,
  { timeoutMs, patienceMs, absenceMs = patienceMs, signal, onNote }: CallOptions,
): Promise<OutputOf<V>> {
  const id = randomUUID();
  const deadline = performance.now() + timeoutMs;
  let heardAt = performance.now();
  let lastNote: string | undefined;

  // The service's own account of a missed deadline says more than ours, so it gets time to arrive.
  while (performance.now() < deadline + pollMs) {
    signal?.throwIfAborted();
    const left = Math.max(0, Math.round(deadline - performance.now()));
    const command = { call: id, timeoutMs: left, input };
    const reply = await bus.request(
      subject,
      onHost ? wrap(command) : { ...command, echo: echoes.get(bus) ?? '' },
      answerWaitMs,
      replies,
    );
    if (!reply.answered) {
      if (performance.now() - heardAt >= (reply.why === 'nobody' ? absenceMs : patienceMs))
        throw new BatonError('Unreachable', `${who} does not answer`);
      await sleep(reply.why === 'nobody' ? 200 : 0, signal);
      continue;
    }
    heardAt = performance.now();
    if (onHost) checkAnswer(reply.data, who);
    const answer = answerEnvelope.parse(reply.data);
    if (answer.status === 'done') return verb.output.parse(answer.output) as OutputOf<V>;
    if (answer.status === 'failed') throw new BatonError(answer.failure.code, answer.failure.message);
    if (answer.echo) echoes.set(bus, answer.echo);
    if (answer.note && answer.note !== lastNote) onNote?.(answer.note);
    lastNote = answer.note ?? lastNote;
  }
  throw new BatonError('Timeout', `${who} did not finish within ${formatDuration(timeoutMs)}`);
}
