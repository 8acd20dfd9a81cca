import type { Passage } from './backend.ts';
import { type Call, drained, finish } from './call.ts';
import { answerFrom, Unanswered } from './delivery.ts';
import type { Limits } from './limits.ts';
import type { Router } from './router.ts';
import { splice } from './splice.ts';
import type { Kind, Target } from './target.ts';
import type { Answer } from './wire/answer.ts';
import { recycle } from './wire/blocks.ts';
import type { Exchange } from './wire/exchange.ts';

/** Resolves when the server has no more to send. `broken` is called if the server, and not the client, cuts the answer short. */
export async function passOn(
  call: Call,
  answer: Answer,
  stallMs: number | undefined,
  broken?: () => void,
): Promise<void> {
  if (call.isOver()) return;
  call.respond(answer.status, answer.headers);
  // Most answers have come whole with their headers, and go out in one write with their end.
  if (answer.state === 'whole') return finish(call, stallMs, joined(answer.take()));
  for (answer.useBlocks(); !call.isOver(); await answer.more()) {
    const state = answer.state as Answer['state'];
    const hasRoom = send(call, answer.take());
    if (state === 'whole') return finish(call, stallMs);
    if (state === 'broken') {
      broken?.();
      return call.abort();
    }
    if (!hasRoom) await drained(call, stallMs);
  }
}

const joined = (chunks: Buffer[]): Buffer | undefined =>
  chunks.length > 1 ? Buffer.concat(chunks) : chunks[0];

/** Returns whether the client has room for more. It does not cork, since Node 22 and 24 then ignore what an HTTP/1.1 client has yet to take. */
function send(call: Call, chunks: Buffer[]): boolean {
  const { out } = call;
  let hasRoom = true;
  const written = (error?: Error | null): void => void (error || call.isOver() || recycle(chunks));
  for (const chunk of chunks) hasRoom = out.write(chunk, chunk === chunks.at(-1) ? written : undefined);
  return hasRoom;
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
  let asked: Exchange | undefined;
  let answer: Answer | undefined;
  let isWithdrawn = false;
  const passage: Passage = {
    kind,
    cut: call.abort,
    withdraw() {
      if (answer || (asked?.wasSent && (!isRead || call.body))) return;
      isWithdrawn = true;
      hangUp();
    },
    abandon: () => (answer ? call.abort() : hangUp()),
  };
  const hangUp = (): void => asked?.hangUp();
  backend.passages.add(passage);
  try {
    if (target.readsLatest(call.method)) await router.caughtUp(backend);
    if (call.isOver()) return;
    if (isWithdrawn) throw new Unanswered(backend, false, 'it has failed its health check');
    // A server that is starting may be asked for its health, but on a connection that no other request gets.
    const isEarly = target.asksForHealth && !backend.isKnownStarted;
    const question = router.questionFor(call, backend);
    asked = backend.ask(isEarly ? { ...question, alone: true, evenIfStarting: true } : question);
    call.out.on('close', hangUp);
    answer = await answerFrom(backend, asked);
    router.count(backend, answer.status, isRead);
    if (call.method !== 'GET') backend.writes++;
    if (call.upgrade && answer.switched) return await splice(call.upgrade, answer.switched, limits.stallMs);
    // A stream has no stall limit, since a user may leave a log open in a pager.
    const stallMs = kind === 'stream' && answer.status === 200 ? undefined : limits.stallMs;
    await passOn(call, answer, stallMs, () => router.fates.answersBroken++);
  } finally {
    backend.passages.delete(passage);
    call.out.off('close', hangUp);
    // A connection that has switched protocols closes with its client, which may still be sending.
    if (call.isOver() || !answer?.switched) hangUp();
  }
}
