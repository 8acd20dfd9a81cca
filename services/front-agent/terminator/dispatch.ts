import { messageOf } from '../../../shared/system/errors.ts';
import { type Call, refuse, retryAfter } from './call.ts';
import { Unanswered } from './delivery.ts';
import { forward } from './forward.ts';
import { headerOf } from './headers.ts';
import type { Limits } from './limits.ts';
import { ownPaths } from './own-paths.ts';
import type { Router } from './router.ts';
import { type Kind, Target } from './target.ts';
import { WaitingRoom } from './waiting-room.ts';
import { Watch } from './watch/watch.ts';
import { WriteHold } from './write-hold.ts';

type Who = 'known' | 'anonymous';

/** A browser cannot set a header on a WebSocket, so its token comes as a subprotocol. */
const hasToken = (call: Call): boolean =>
  Boolean(
    headerOf(call, 'authorization') ??
      headerOf(call, 'sec-websocket-protocol')?.includes('base64url.bearer.'),
  );

/** Refuses a call, or sends it on its way. Nothing that a client sends can make it throw. */
export function dispatcher(router: Router, limits: Limits): (call: Call) => void {
  const open = { known: 0, anonymous: 0 };
  const room = new WaitingRoom(router, limits);
  const hold = new WriteHold();
  const answerItself = ownPaths(router, hold);

  const isOwnWrite = ({ method }: Call, kind: Kind): boolean =>
    kind === 'request' && method !== 'GET' && method !== 'HEAD' && !router.isForwarding;

  /** Resolves when the call is over, or else with why no server has answered it. */
  function attempt(call: Call, target: Target, kind: Kind): Promise<Unanswered | undefined> {
    const work =
      kind === 'watch' && !call.body
        ? new Watch(call, target, router, limits).run()
        : forward(call, target, kind, router, limits);
    return (isOwnWrite(call, kind) ? hold.track(work) : work).then(
      () => undefined,
      (error) => (error instanceof Unanswered ? error : Promise.reject(error)),
    );
  }

  /** Tries until a server has answered, and waits while there is none. */
  async function serve(call: Call, target: Target, who: Who): Promise<void> {
    const kind = target.kindFor(call.method, call.upgrade && headerOf(call, 'upgrade'));
    const deadline = performance.now() + limits.holdMs;
    const isRead = target.onlyReads(call.method);
    // A read changes nothing. But it may be what has crashed the server, so it is repeated only once.
    let mayRepeat = !call.body && isRead;
    for (;;) {
      while (hold.isOn && isOwnWrite(call, kind)) await hold.ended();
      if (call.isOver()) return;
      if (!router.mayPass(call, router.destinationOf(target)))
        return refuse(
          call,
          503,
          'too many fronts have passed the request on, and none has a server',
          retryAfter,
        );
      const { isStranded } = router.failover;
      const isFutile = isStranded || (room.isOutage && !router.isForwarding && !target.asksForHealth);
      const miss = isFutile
        ? new Unanswered(
            router.active,
            false,
            isStranded ? 'no other replica can be reached' : 'it is down, or still starting',
          )
        : await attempt(call, target, kind);
      if (!miss || call.isOver()) return;
      const { backend, wasSent, message } = miss;
      const fail = (code: number, more = ''): void => {
        router.count(backend, code, isRead);
        refuse(call, code, message + more, code === 503 ? retryAfter : {});
      };
      if (wasSent && !mayRepeat) return fail(502);
      if (wasSent) mayRepeat = false;
      else if (!isFutile) router.unreachable(backend);
      if (target.asksForHealth) return fail(503);
      if (backend !== router.active) {
        // A canary that drops a read has failed it, though the active slot makes up for that.
        if (wasSent) router.count(backend, 502, isRead);
        continue;
      }
      const leftMs = deadline - performance.now();
      const outcome = leftMs > 0 ? await room.hold(call, who, leftMs) : 'late';
      if (call.isOver()) return;
      if (outcome === 'full') return fail(503, '. The front has no room for more waiting requests');
      if (outcome === 'late') return fail(503, `. The front has waited for ${limits.holdMs / 1000} s`);
    }
  }

  async function dispatch(call: Call): Promise<void> {
    const target = new Target(call.url);
    const own = answerItself(call, target.path);
    if (own) return own;
    if (call.caller.from) router.failover.noteHopFrom(call.caller.from);
    const { credential, refusal } = router.introduce(call, router.active);
    // The client is made to reconnect, since it may have renewed its certificate meanwhile.
    if (credential === 'unfit' && !hasToken(call)) call.caller.dismiss();
    if (refusal) return refuse(call, 401, refusal);
    if (!/^\/[!-\xff]*$/.test(call.url))
      return refuse(call, 400, 'the front takes only a path that begins with / and has no spaces');

    const who = credential === 'proxy' || hasToken(call) ? 'known' : 'anonymous';
    if (
      open.known + open.anonymous >= limits.requests ||
      (who === 'anonymous' && open.anonymous >= limits.anonymousRequests)
    )
      return refuse(call, 429, 'the front has too many requests open', retryAfter);
    open[who]++;
    try {
      await serve(call, target, who);
    } finally {
      open[who]--;
    }
  }

  return (call) =>
    void dispatch(call).catch((error) => {
      // No path, since a query may hold a secret.
      console.error(
        `terminator: a ${call.method} from ${call.caller.address} was broken off: ${messageOf(error)}`,
      );
      call.abort();
    });
}
