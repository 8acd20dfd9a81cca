// A host's services also take the scheduler's commands on Unix sockets, for the day that NATS is down.

import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import * as z from 'zod';
import { dispatch } from '../contract/dispatch.ts';
import type { Answer } from '../contract/envelope.ts';
import { answerEnvelope, callEnvelope, pollMs } from '../contract/envelope.ts';
import type { HostService, HostVerbs } from '../contract/host.ts';
import { hostVerbs } from '../contract/host.ts';
import { parseInput } from '../contract/parse.ts';
import { checkAnswer, stamp, unwrapCommand, wrap } from '../contract/protocol.ts';
import type { Handlers, InputOf, OutputOf, Verb } from '../contract/verbs.ts';
import { BatonError, failureOf, hasCode } from '../system/errors.ts';
import { redact } from '../system/redact.ts';
import { bounded, sleep } from '../system/time.ts';
import type { Layout } from './layout.ts';
import { withSocketPath } from './relay/socket-path.ts';

const command = z.object({ verb: z.string(), timeoutMs: callEnvelope.shape.timeoutMs, input: z.unknown() });

/** Only the services' own account may enter `run/`. */
const socketOf = (layout: Layout, service: HostService): string => layout.path('run', `${service}.sock`);

/** One line in, and lines out: notes, then the result. */
export async function serveLocally<S extends HostService>(
  layout: Layout,
  service: S,
  handlers: Handlers<HostVerbs[S]>,
): Promise<void> {
  async function answer(socket: Socket, line: string): Promise<void> {
    const say = (what: Answer): void => void socket.write(`${JSON.stringify(stamp(what))}\n`);
    try {
      const { verb, timeoutMs, input } = parseInput(
        command,
        unwrapCommand(JSON.parse(line), `${service} on this host`),
        'BadRequest',
      );
      const note = (text: string): void => say({ status: 'working', note: redact(text) });
      const output = await bounded(verb, timeoutMs, (signal) =>
        dispatch(service, hostVerbs[service], handlers, verb, input, { signal, note }),
      );
      say({ status: 'done', output });
    } catch (error) {
      const { code, message } = failureOf(error);
      say({ status: 'failed', failure: { code, message: redact(message) } });
    }
    socket.end();
  }

  const server = createServer((socket) => {
    socket.on('error', () => {});
    createInterface({ input: socket })
      .on('error', () => {})
      .once('line', (line) => void answer(socket, line));
  });
  const path = socketOf(layout, service);
  rmSync(path, { force: true });
  await withSocketPath(path, (short) => once(server.listen(short), 'listening'));
  server.on('error', () => {}).unref();
  chmodSync(path, 0o600);
}

/** The result, or undefined if the service is not there or has died. */
async function exchange(
  service: HostService,
  path: string,
  line: string,
  timeoutMs: number,
  onNote: (note: string) => void,
): Promise<Answer | undefined> {
  const socket = connect({ path, timeout: timeoutMs + 2 * pollMs });
  socket.on('timeout', () => socket.destroy(new Error('timed out'))).write(line);
  try {
    for await (const reply of createInterface({ input: socket })) {
      const data: unknown = JSON.parse(reply);
      checkAnswer(data, `${service} on this host`);
      const answer = answerEnvelope.parse(data);
      if (answer.status !== 'working') return answer;
      if (answer.note) onNote(answer.note);
    }
    return undefined;
  } finally {
    socket.destroy();
  }
}

export async function callLocally<S extends HostService, Name extends keyof HostVerbs[S] & string>(
  layout: Layout,
  [service, verb]: [S, Name],
  input: InputOf<HostVerbs[S][Name] & Verb>,
  {
    timeoutMs,
    patienceMs,
    onNote,
  }: { timeoutMs: number; patienceMs: number; onNote: (note: string) => void },
): Promise<OutputOf<HostVerbs[S][Name] & Verb>> {
  const { output } = hostVerbs[service][verb] as HostVerbs[S][Name] & Verb;
  const line = `${JSON.stringify(wrap({ verb, timeoutMs, input }))}\n`;
  for (let lostAt: number | undefined; ; await sleep(200)) {
    const answer = await withSocketPath(socketOf(layout, service), (path) =>
      exchange(service, path, line, timeoutMs, onNote),
    ).catch((error) => (hasCode(error, 'ProtocolMismatch') ? Promise.reject(error) : undefined));
    if (answer?.status === 'done') return output.parse(answer.output) as OutputOf<HostVerbs[S][Name] & Verb>;
    if (answer?.status === 'failed') throw new BatonError(answer.failure.code, answer.failure.message);
    lostAt ??= performance.now();
    if (performance.now() - lostAt >= patienceMs)
      throw new BatonError('Unreachable', `${service} does not answer: see ${layout.serviceLog(service)}`);
  }
}
