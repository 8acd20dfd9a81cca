import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { finished } from 'node:stream/promises';
import { hasCode, messageOf } from '../../../shared/errors.ts';
import { answerTo, type Backend, type Passage } from './backend.ts';
import { type Call, drained, finish, refuse } from './call.ts';
import { forClient } from './headers.ts';
import type { Limits } from './limits.ts';
import type { Router } from './router.ts';
import type { Kind, Target } from './target.ts';

function sendBody(call: Call, asked: ClientRequest): void {
  if (!call.body) return void asked.end();
  // A stream that the client has reset ends too, and the server must not take that for the whole body.
  call.body.once('end', () => call.isOver() || asked.end()).pipe(asked, { end: false });
}

/** Sends a client's request to a server, and counts its answer. If there is none, the client has been told. */
export async function firstAnswer(
  call: Call,
  asked: ClientRequest,
  backend: Backend,
  router: Router,
): Promise<IncomingMessage | undefined> {
  sendBody(call, asked);
  try {
    const answer = await answerTo(asked);
    router.count(backend, answer.statusCode ?? 0);
    return answer;
  } catch (error) {
    if (call.isOver()) return undefined;
    // Clients try again at a Retry-After, which is safe only if the server has seen nothing.
    const unsent = hasCode(error, 'ECONNREFUSED');
    if (unsent) router.unreachable(backend);
    router.count(backend, unsent ? 503 : 502);
    refuse(
      call,
      unsent ? 503 : 502,
      `the server in slot ${backend.slot} did not answer: ${messageOf(error)}`,
      unsent ? { 'retry-after': '1' } : {},
    );
    return undefined;
  }
}

/** Resolves when the server has no more to send. */
export async function passOn(
  call: Call,
  answer: IncomingMessage,
  stallMs: number | undefined,
): Promise<void> {
  if (call.isOver()) return;
  call.respond(answer.statusCode ?? 502, forClient(answer));
  // Most answers have come whole with their headers, and go out in one write with their end.
  if (answer.complete) return finish(call, stallMs, answer.read() ?? undefined);
  try {
    for await (const chunk of answer) if (!call.out.write(chunk)) await drained(call, stallMs);
    finish(call, stallMs);
  } catch {
    call.abort();
  }
}

/** Only after a 101: before that, the server would read the client's bytes as requests of the front's. */
async function splice(client: Duplex, { socket, rawHeaders }: IncomingMessage): Promise<void> {
  const lines = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`, 'latin1');
  client
    .once('close', () => socket.destroy())
    .pipe(socket)
    .pipe(client);
  await finished(socket, { writable: false }).catch(() => client.destroy());
}

/** Takes one call to one server, streaming both ways. */
export async function forward(
  call: Call,
  target: Target,
  kind: Kind,
  router: Router,
  limits: Limits,
): Promise<void> {
  const backend = kind === 'request' ? router.choose() : router.active;
  const passage: Passage = { kind, cut: call.abort };
  let asked: ClientRequest | undefined;
  const hangUp = (): void => void asked?.destroy();
  backend.passages.add(passage);
  try {
    if (target.readsLatest(call.method)) await router.caughtUp(backend);
    if (call.isOver()) return;
    asked = backend.ask(router.questionFor(call));
    call.out.once('close', hangUp);
    if (call.upgrade) asked.once('upgrade', (_, socket, head) => socket.on('error', () => {}).unshift(head));
    const answer = await firstAnswer(call, asked, backend, router);
    if (!answer) return;
    if (call.method !== 'GET') backend.writes++;
    if (call.upgrade && answer.statusCode === 101) return await splice(call.upgrade, answer);
    // Whoever may read a log may also leave it in a pager.
    await passOn(call, answer, kind === 'stream' && answer.statusCode === 200 ? undefined : limits.stallMs);
  } finally {
    backend.passages.delete(passage);
    call.out.off('close', hangUp);
    // The server has answered without waiting for the whole body.
    if (call.isOver() || !asked?.writableEnded) hangUp();
  }
}
