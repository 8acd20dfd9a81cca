import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import type { Passage } from './backend.ts';
import { type Call, drained, finish, switchProtocols } from './call.ts';
import { deliver, Unanswered } from './delivery.ts';
import { forClient } from './headers.ts';
import type { Limits } from './limits.ts';
import type { Router } from './router.ts';
import type { Kind, Target } from './target.ts';

/** Resolves when the server has no more to send. `broken` is called if the server, and not the client, cuts the answer short. */
export async function passOn(
  call: Call,
  answer: IncomingMessage,
  stallMs: number | undefined,
  broken?: () => void,
): Promise<void> {
  if (call.isOver()) return;
  call.respond(answer.statusCode ?? 502, forClient(answer));
  // Most answers have come whole with their headers, and go out in one write with their end.
  if (answer.complete) {
    // Without a size, Node 26 gives only the first chunk. The second read ends the answer, which frees its connection.
    const whole = answer.read(answer.readableLength);
    answer.read();
    return finish(call, stallMs, whole ?? undefined);
  }
  try {
    for await (const chunk of answer) if (!call.out.write(chunk)) await drained(call, stallMs);
    finish(call, stallMs);
  } catch {
    if (!call.isOver()) broken?.();
    call.abort();
  }
}

/** Only after a 101: before that, the server would read the client's bytes as requests of the front's. */
async function splice(client: Duplex, answer: IncomingMessage): Promise<void> {
  const { socket } = answer;
  switchProtocols(client, answer);
  client
    .once('close', () => socket.destroy())
    .pipe(socket)
    .pipe(client);
  await finished(socket, { writable: false }).catch(() => client.destroy());
}

/** Takes one call to one server, streaming both ways. It throws `Unanswered` if the server gives no answer. */
export async function forward(
  call: Call,
  target: Target,
  kind: Kind,
  router: Router,
  limits: Limits,
): Promise<void> {
  const isRead = kind === 'request' && target.onlyReads(call.method);
  const backend = kind === 'request' ? router.choose(target, isRead) : router.active;
  let asked: ClientRequest | undefined;
  let answer: IncomingMessage | undefined;
  let isWithdrawn = false;
  const passage: Passage = {
    kind,
    cut: call.abort,
    withdraw() {
      const mayBeSent = (asked?.socket as TLSSocket | null)?.authorized;
      if (answer || (mayBeSent && (!isRead || call.body))) return;
      isWithdrawn = true;
      hangUp();
    },
    abandon: () => (answer ? call.abort() : hangUp()),
  };
  const hangUp = (): void => void asked?.destroy();
  backend.passages.add(passage);
  try {
    if (target.readsLatest(call.method)) await router.caughtUp(backend);
    if (call.isOver()) return;
    if (isWithdrawn) throw new Unanswered(backend, false, 'it has failed its health check');
    // A server that is starting may be asked for its health, but on a connection that no other request gets.
    const isEarly = target.asksForHealth && !backend.isKnownStarted;
    const question = router.questionFor(call, backend);
    asked = backend.ask(isEarly ? { ...question, alone: true } : question);
    call.out.once('close', hangUp);
    answer = await deliver(call, asked, backend, isEarly);
    router.count(backend, answer.statusCode ?? 0, isRead);
    if (call.method !== 'GET') backend.writes++;
    if (call.upgrade && answer.statusCode === 101) return await splice(call.upgrade, answer);
    // A stream has no stall limit, since a user may leave a log open in a pager.
    const stallMs = kind === 'stream' && answer.statusCode === 200 ? undefined : limits.stallMs;
    await passOn(call, answer, stallMs, () => router.fates.answersBroken++);
  } finally {
    backend.passages.delete(passage);
    call.out.off('close', hangUp);
    // The server has answered without waiting for the whole body.
    if (call.isOver() || !asked?.writableEnded) hangUp();
  }
}
