import { sleep } from '../../../../shared/system/time.ts';
import type { Backend, Passage } from '../backend.ts';
import type { Call } from '../call.ts';
import { answerFrom, Unanswered } from '../delivery.ts';
import { forward, passOn } from '../forward.ts';
import { headerOf, headersWhere } from '../headers.ts';
import type { Limits } from '../limits.ts';
import type { Router } from '../router.ts';
import type { Target } from '../target.ts';
import type { Answer } from '../wire/answer.ts';
import type { Exchange } from '../wire/exchange.ts';
import { bookmarkFilter } from './bookmarks.ts';
import { type Channel, overHttp } from './channel.ts';
import type { Feed } from './feed.ts';
import { Position } from './position.ts';
import { type Source, Sources } from './sources.ts';
import { overWebSocket } from './websocket.ts';

/** A server sends a bookmark two seconds before a watch's timeout. */
const bookmarkSeconds = 3;
/** A server that lacks the history says so at once. If it is slower than this, the watch ends. */
const acceptedAfterMs = 1000;
const retryMs = 100;
/** By default, a server times a watch out no sooner than this, unless its client has named a timeout. */
const shortestLifeMs = 30 * 60_000;

/** Why no more comes from a source. `later`: it could not go on from that version. `dropped`: it ended early, after some events. */
type Outcome = 'ended' | 'dropped' | 'left' | 'later' | 'never';

interface Manner {
  /** An error as the first event is the server's refusal, and not for the client. */
  mayRefuse?: boolean;
  accepted?: () => void;
  untilBookmark?: boolean;
  /** The source times out in a few seconds, so it is not worth keeping. */
  isBrief?: boolean;
}

interface Reading {
  channel: Channel;
  position: Position;
}

/**
 * A client's watch, which outlives its server. The front opens it again on the new server, from the last version
 * that the client has. The new server refuses a version from before its own start. The old server
 * is then asked for a bookmark, which confirms that it has delivered every event up to a later version.
 */
export class Watch implements Passage {
  readonly kind = 'watch';
  readonly #call: Call;
  readonly #target: Target;
  readonly #router: Router;
  readonly #limits: Limits;
  readonly #filter: ReturnType<typeof bookmarkFilter>;
  /** When the client's own timeout passes. */
  readonly #endsAt: number;
  /** Until then, an end that comes from the server is not that of a timeout. */
  readonly #earlyUntil: number;
  /** The last backend that accepted this watch. It is kept until another backend accepts the watch. */
  #home: Backend;
  readonly #sources = new Sources();
  #position: Position | undefined;
  #takenUpFrom = 0n;
  #mustMove = false;
  #isOver = false;

  constructor(call: Call, target: Target, router: Router, limits: Limits) {
    this.#call = call;
    this.#target = target;
    this.#router = router;
    this.#limits = limits;
    this.#home = router.active;
    this.#filter = target.isSet('allowWatchBookmarks') ? (_, event) => event : bookmarkFilter();
    this.#endsAt =
      performance.now() + 1000 * (Number(target.get('timeoutSeconds')) || Number.POSITIVE_INFINITY);
    this.#earlyUntil = Math.min(this.#endsAt, performance.now() + shortestLifeMs) - 1000 * bookmarkSeconds;
  }

  move(): void {
    this.#mustMove = true;
    if (!this.#position?.isKnown) return;
    if (this.#sources.present?.feed) this.#sources.present.feed.interrupt();
    else this.#sources.hangUp();
  }

  withdraw(): void {
    this.#mustMove = true;
    this.#sources.close();
  }

  abandon(): void {
    this.cut();
  }

  cut(): void {
    this.#isOver = true;
    this.#sources.close();
  }

  /** It throws `Unanswered` if the server gives no first answer. */
  async run(): Promise<void> {
    const [call, router] = [this.#call, this.#router];
    const cut = (): void => this.cut();
    let isReadable = true;
    this.#home.passages.add(this);
    call.out.once('close', cut);
    try {
      if (this.#target.readsLatest('GET')) await router.caughtUp(this.#home);
      if (call.isOver()) return;
      if (this.#home !== router.active && router.failover.hasFailed(this.#home))
        throw new Unanswered(this.#home, false, 'it has failed its health check');
      const answer = await answerFrom(this.#home, this.#ask(this.#home, {}));
      router.count(this.#home, answer.status);
      if (call.isOver()) return;
      if (answer.status !== 101 && (answer.status !== 200 || answer.headers['content-length']))
        return await passOn(call, answer, this.#limits.stallMs);
      const channel = this.#open(answer);
      if (channel) await this.#follow(answer, channel);
      else isReadable = false;
    } finally {
      this.#home.passages.delete(this);
      call.out.off('close', cut);
      cut();
    }
    // The front could not filter its own bookmarks out of this watch, so it is asked for again as the client spelt it.
    if (!isReadable) await forward(call, this.#target, 'watch', router, this.#limits);
  }

  #open(answer: Answer): Channel | undefined {
    const [call, { stallMs }] = [this.#call, this.#limits];
    if (call.upgrade) return overWebSocket(call, call.upgrade, answer, stallMs);
    const takesGzip = /(^|,)\s*gzip\s*(,|$)/.test(headerOf(call, 'accept-encoding') ?? '');
    return overHttp(
      call,
      answer,
      stallMs,
      takesGzip && this.#target.isStreamingList && this.#home.server.compressesWatches,
    );
  }

  async #follow(first: Answer, channel: Channel): Promise<void> {
    const reading = { channel, position: new Position(this.#target, channel.reader) };
    this.#position = reading.position;
    let outcome = await this.#read(first, reading, {
      mayRefuse: !reading.position.isKnown && !this.#target.isSet('allowWatchBookmarks'),
    });
    if (outcome === 'later') outcome = await this.#beginPlainly(reading);
    while (outcome !== 'ended' && outcome !== 'never')
      outcome = await (outcome === 'dropped' ? this.#takeUp(reading) : this.#goOn(reading));
    if (outcome === 'never') this.#router.fates.watchesEnded++;
    channel.end();
  }

  /** The server is asked not to compress, since the front must read each event. It compresses for the client itself. */
  #ask(backend: Backend, changes: Record<string, string | number | undefined>): Exchange {
    this.#sources.hangUp();
    const path = this.#target.with({ allowWatchBookmarks: 'true', ...changes });
    const headers = headersWhere(this.#call, (name) => name !== 'accept-encoding');
    const question = this.#router.questionFor({ ...this.#call, headers }, backend, path);
    // Only the first question can wait for a server to start.
    const evenIfStarting = this.#position !== undefined;
    const exchange = backend.ask({ ...question, client: this.#call.session, evenIfStarting });
    this.#sources.present = { exchange, backend };
    return exchange;
  }

  /**
   * With bookmarks, a server may take a watch of the present state for a streaming list, and refuse that
   * on an old etcd. It does not if the version 0 is spelt otherwise. With no version, the bookmarks must go.
   */
  async #beginPlainly(reading: Reading): Promise<Outcome> {
    if (this.#isOver) return 'ended';
    const changes =
      this.#target.get('resourceVersion') === '0'
        ? { resourceVersion: '00' }
        : { allowWatchBookmarks: undefined };
    const answer = await this.#ask(this.#home, changes).answered.catch(() => undefined);
    return answer ? this.#read(answer, reading, {}) : 'ended';
  }

  get #secondsLeft(): number | undefined {
    return Number.isFinite(this.#endsAt) ? Math.ceil((this.#endsAt - performance.now()) / 1000) : undefined;
  }

  /**
   * A server drops a watch that falls a few events behind, as one can while a roll keeps the host busy. The front asks
   * once for the rest. If the server refuses, the watch has ended as it would have without the front.
   */
  async #takeUp(reading: Reading): Promise<Outcome> {
    const version = BigInt(reading.position.resume() ?? 0);
    // A server that ignores the version would send the same events for ever.
    if (version <= this.#takenUpFrom) return 'ended';
    this.#takenUpFrom = version;
    let isAccepted = false;
    const outcome = await this.#resume(this.#home, reading, this.#secondsLeft, () => {
      isAccepted = true;
    });
    return outcome === 'later' || (outcome === 'never' && !isAccepted) ? 'ended' : outcome;
  }

  /** Tries to resume on the active backend. If that lacks the history, reads from the former backend up to its next bookmark. */
  async #goOn(reading: Reading): Promise<Outcome> {
    const next = this.#router.active;
    const secondsLeft = this.#secondsLeft;
    if (secondsLeft !== undefined && secondsLeft <= 0) return 'ended';
    if (!this.#router.mayPass(this.#call, next)) return 'never';
    const outcome = await this.#resume(next, reading, secondsLeft, () => this.#continueOn(next));
    if (outcome !== 'later') return outcome;
    if (this.#router.failover.hasFailed(this.#home)) return 'never';
    let proof = this.#home === next ? outcome : await this.#resume(this.#home, reading, bookmarkSeconds);
    if (proof === 'later') proof = await this.#readKept(reading);
    if (proof === 'later' || proof === 'never') return 'never';
    await sleep(retryMs);
    return 'later';
  }

  /** Its next bookmark may be a minute away, but its events go on meanwhile. */
  async #readKept(reading: Reading): Promise<Outcome> {
    if (this.#isOver) return 'ended';
    const source = this.#sources.goBack();
    if (!source?.feed) return 'never';
    this.#mustMove = false;
    reading.position.stay();
    return this.#relay(source, source.feed, reading, { mayRefuse: true, untilBookmark: true });
  }

  #continueOn(backend: Backend): void {
    this.#sources.dropKept();
    if (backend === this.#home || this.#isOver) return;
    this.#router.fates.watchesMoved++;
    this.#home.passages.delete(this);
    this.#home = backend;
    backend.passages.add(this);
  }

  /** Without `accepted`, it reads only as far as the next bookmark. */
  async #resume(
    backend: Backend,
    reading: Reading,
    timeoutSeconds: number | undefined,
    accepted?: () => void,
  ): Promise<Outcome> {
    if (this.#isOver) return 'ended';
    const resourceVersion = reading.position.resume();
    if (!resourceVersion) return 'never';
    this.#mustMove = false;
    const asked = this.#ask(backend, {
      resourceVersion,
      timeoutSeconds,
      sendInitialEvents: undefined,
      resourceVersionMatch: undefined,
    });
    let timer: NodeJS.Timeout | undefined;
    try {
      const answer = await asked.answered.catch(() => undefined);
      if (this.#mustMove) return 'left';
      const status = answer?.status ?? 503;
      if (!answer || status === 410 || status === 429 || status >= 500) return 'later';
      if (accepted) timer = setTimeout(accepted, acceptedAfterMs);
      return await this.#read(answer, reading, {
        mayRefuse: true,
        accepted,
        untilBookmark: !accepted,
        isBrief: !accepted,
      });
    } finally {
      clearTimeout(timer);
      this.#sources.hangUp();
    }
  }

  async #read(answer: Answer, reading: Reading, manner: Manner): Promise<Outcome> {
    const source = this.#sources.present;
    if (!source) return this.#isOver ? 'ended' : 'left';
    source.feed = reading.channel.eventsIn(answer);
    if (!source.feed) return 'never';
    return this.#relay(source, source.feed, reading, manner);
  }

  async #relay(
    source: Source,
    feed: Feed,
    { channel, position }: Reading,
    { mayRefuse, accepted, untilBookmark, isBrief }: Manner,
  ): Promise<Outcome> {
    const leave = (): Outcome => {
      if (!isBrief && source === this.#sources.present && source.backend === this.#home) this.#sources.keep();
      return 'left';
    };
    if (this.#mustMove && position.isKnown) return leave();
    let isFirst = true;
    /** A timeout comes after a bookmark, and a drop after a change. */
    let wasChange = false;
    try {
      for (let event = await feed.next(); event !== 'ended'; event = await feed.next()) {
        if (event === 'interrupted') return leave();
        const type = channel.reader.typeOf(event);
        if (mayRefuse && isFirst && type === 'ERROR') return 'later';
        if (isFirst) {
          this.#sources.dropKept();
          accepted?.();
        }
        [isFirst, wasChange] = [false, type !== 'BOOKMARK'];
        const passed = position.advance(type, event) && this.#filter(type, event);
        const full = passed && channel.send(passed);
        if (full) await full;
        if (type === 'ERROR' || this.#isOver) return 'ended';
        if ((this.#mustMove && position.isKnown) || (untilBookmark && type === 'BOOKMARK')) return leave();
      }
    } catch {
      // Only whole events have been passed on, so the client can be told that its watch has ended.
      if (!this.#mustMove && !this.#isOver && !untilBookmark)
        return (await this.#router.isReplaced(source.backend)) ? 'left' : 'never';
    }
    if (this.#isOver) return 'ended';
    if (this.#mustMove) return 'left';
    return wasChange && position.isKnown && performance.now() < this.#earlyUntil ? 'dropped' : 'ended';
  }
}
