import type { RequestCounts } from '../../../shared/contract/counts.ts';
import type { Lineup } from '../../../shared/contract/lineup.ts';
import type { OutputOf } from '../../../shared/contract/verbs.ts';
import type { Course, Server, TerminatorVerbs } from '../../../shared/host/terminator/protocol.ts';
import { canaryLapseMs } from '../../../shared/host/terminator/protocol.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { within } from '../../../shared/system/time.ts';
import { Backend } from './backend.ts';
import type { Call } from './call.ts';
import { roundMs } from './checkup.ts';
import { Failover } from './failover.ts';
import { Freshness } from './freshness.ts';
import { bodyOf, forServer } from './headers.ts';
import { hopHeaders, mostHops } from './hop.ts';
import { type Introduction, introduce } from './introduction.ts';
import type { Keyring } from './keyring.ts';
import { Peer } from './peer.ts';
import type { Target } from './target.ts';
import type { Question } from './wire/exchange.ts';

/** Watches move one after another, so that requests do not wait behind thousands of them. */
const moveEveryMs = 2;

type Fates = Required<OutputOf<TerminatorVerbs['release']>>;
const noFates = (): Fates => ({ streamsCut: 0, watchesMoved: 0, watchesEnded: 0, answersBroken: 0 });

/** Which server gets a request. */
export class Router {
  counts: RequestCounts = {};
  /** The part of `counts` with which a canary that gets only reads can be compared. */
  readCounts: RequestCounts = {};
  /** What has become of the clients' calls since the roll began, or since this was last handed out. */
  fates = noFates();
  readonly #keys: Keyring;
  readonly #backends = new Map<string, Backend>();
  /** By reader, then by writer. */
  readonly #freshness = new WeakMap<Backend, WeakMap<Backend, Freshness>>();
  #course: Course | undefined;
  #failover: Failover | undefined;
  /** Where the watches were last sent, and the failed backends from which the calls have been withdrawn. */
  #watchesAt: string | undefined;
  #lost: Backend[] = [];
  #canary: { backend: Backend; share: number; onlyReads: boolean; until: number } | undefined;

  constructor(keys: Keyring) {
    this.#keys = keys;
  }

  get failover(): Failover {
    if (!this.#failover) throw new BatonError('FrontUnavailable', 'the terminator has no backend yet');
    return this.#failover;
  }

  /** The active slot's server, or the peer that stands in for it. */
  get active(): Backend {
    return this.failover.active;
  }

  get isForwarding(): boolean {
    return this.active instanceof Peer;
  }

  get lineup(): Lineup | undefined {
    return this.#course?.lineup;
  }

  get #all(): Backend[] {
    return [...this.#backends.values(), ...this.failover.peers];
  }

  /** Whether the course names this server, even if a peer stands in for it. */
  isActive(address: string): boolean {
    return address === this.#course?.active.backend;
  }

  find(address: string): Backend | undefined {
    return this.#backends.get(address);
  }

  #backendFor(server: Server): Backend {
    const known = this.find(server.backend);
    const backend = known?.slot === server.slot ? known : new Backend(server, this.#keys);
    backend.server = server;
    this.#backends.set(server.backend, backend);
    return backend;
  }

  follow(course: Course): void {
    const before = this.#course;
    if (course.roll && course.roll !== before?.roll) {
      this.counts = {};
      this.readCounts = {};
      this.fates = noFates();
    }
    this.#course = { ...course, roll: course.roll ?? before?.roll };
    if (course.active.backend !== before?.active.backend) this.#canary = undefined;
    const own = this.#backendFor(course.active);
    // As a canary, it may have got connections under another slot's certificate.
    if (own !== this.#failover?.own && own.futureKeys !== this.#keys.keys) own.reconnect();
    own.futureKeys = undefined;
    this.#failover ??= new Failover(own, this.#keys, () => this.#moveCalls());
    this.#failover.follow(own, course);
  }

  stop(): void {
    this.#failover?.stop();
  }

  /** Sends the watches after the active backend, and takes what it can from a backend that has just failed. */
  #moveCalls(): void {
    const { active, failover } = this;
    if (failover.isStranded) return;
    const hasChanged = active.server.backend !== this.#watchesAt;
    const lost = this.#all.filter((each) => each !== active && failover.hasFailed(each));
    let place = 0;
    for (const backend of this.#all) {
      const isJustLost = lost.includes(backend) && !this.#lost.includes(backend);
      if (!isJustLost && !hasChanged) continue;
      for (const passage of [...backend.passages]) {
        const go = (): void => (isJustLost ? passage.withdraw() : passage.move?.());
        if (passage.move) setTimeout(go, place++ * moveEveryMs);
        else go();
      }
    }
    [this.#watchesAt, this.#lost] = [active.server.backend, lost];
  }

  /** Whether a waiting request has somewhere to go. */
  async hasServer(): Promise<boolean> {
    const { isStranded, hasPeers, own } = this.failover;
    if (isStranded || this.isForwarding) return !isStranded;
    // A server that hangs must not keep requests from a peer that has come back meanwhile.
    return hasPeers ? ((await within(own.hasStarted(), roundMs)) ?? own.isKnownStarted) : own.hasStarted();
  }

  /** A connection to the backend has broken. Resolves with whether another backend serves in its place. */
  async isReplaced(backend: Backend): Promise<boolean> {
    if (!this.failover.hasPeers) return false;
    if (backend === this.active) await this.failover.look(backend);
    return backend !== this.active;
  }

  /** A health check speaks for the replica's own server, unless the front is diverted. */
  destinationOf(target: Target): Backend {
    const { own, avoidsOwn } = this.failover;
    return this.isForwarding && !avoidsOwn && target.asksForHealth ? own : this.active;
  }

  mayPass({ caller: { hops = 0 } }: Call, backend: Backend): boolean {
    return hops < mostHops || !(backend instanceof Peer);
  }

  /** Without this, every busy client would wait for a handshake at the moment of the switch. */
  prepareFor(next: Course): void {
    const backend = this.#backendFor(next.active);
    backend.futureKeys = this.#keys.readAhead(next);
    // If the server fails meanwhile, the roll finds that out by itself.
    backend.prepareToReplace(this.active).catch(() => {});
  }

  setCanary(server: Server, share: number, onlyReads = false): void {
    this.#canary =
      share > 0
        ? { backend: this.#backendFor(server), share, onlyReads, until: performance.now() + canaryLapseMs }
        : undefined;
  }

  /** For a request that will soon be over. */
  choose(target: Target, isRead: boolean): Backend {
    if (this.isForwarding) return this.destinationOf(target);
    const canary = this.#canary?.onlyReads && !isRead ? undefined : this.#canary;
    return canary && performance.now() < canary.until && Math.random() < canary.share
      ? canary.backend
      : this.active;
  }

  introduce(call: Call, { server }: Backend): Introduction {
    return introduce(call, server, this.#course?.credentialIds ?? false);
  }

  questionFor(call: Call, backend: Backend, path = call.url): Question {
    const { credential, headers, forwardedFor } = this.introduce(call, backend);
    const { address, identity, hops = 0 } = call.caller;
    const reads = backend.server.requestHeaders;
    const question: Question = {
      method: call.method,
      path,
      headers: [],
      credential,
      body: bodyOf(call),
      alone: call.upgrade !== undefined,
    };
    if (backend instanceof Peer) {
      // The peer introduces the client itself. It needs no headers for that but those of an authenticating proxy.
      const vouched = identity?.proxy === undefined ? [] : headers;
      const hop = hopHeaders({ hops: hops + 1, from: this.#course?.host, address, identity });
      question.credential = 'proxy';
      question.headers = forServer(call, reads, forwardedFor).concat(vouched, hop);
    } else {
      const through = forwardedFor ? `${forwardedFor}, ${address}` : address;
      question.headers = forServer(call, reads, through).concat(headers);
    }
    return question;
  }

  /** Waits until a backend has every write that another has answered. */
  async caughtUp(reader: Backend): Promise<void> {
    if (!this.#course?.slotsLag) return;
    const known = this.#freshness.get(reader) ?? new WeakMap<Backend, Freshness>();
    this.#freshness.set(reader, known);
    for (const writer of this.#all) {
      if (writer === reader || this.failover.hasFailed(writer)) continue;
      const freshness = known.get(writer) ?? new Freshness(writer, reader);
      known.set(writer, freshness);
      await freshness.reached();
    }
  }

  /** A peer counts the requests that it is sent itself. */
  count(backend: Backend, status: number, isRead = false): void {
    if (backend instanceof Peer) return;
    const { slot } = backend;
    for (const counts of isRead ? [this.counts, this.readCounts] : [this.counts]) {
      const statuses = counts[slot] ?? {};
      statuses[status] = (statuses[status] ?? 0) + 1;
      counts[slot] = statuses;
    }
  }

  /** A canary that cannot be reached gets no more requests. Nor does another backend, while a peer can stand in. */
  unreachable(backend: Backend): void {
    if (this.#canary?.backend === backend) this.#canary = undefined;
    this.failover.noteDown(backend);
  }

  release(address: string): Fates {
    const isOwn = this.isActive(address);
    if (isOwn && !this.failover.avoidsOwn)
      throw new BatonError('NotAllowed', `${address} is the active backend`);
    const { fates } = this;
    const backend = this.find(address);
    this.fates = noFates();
    if (!backend) return fates;
    this.unreachable(backend);
    for (const { kind } of backend.passages) {
      if (kind === 'stream') fates.streamsCut++;
      if (kind === 'watch') fates.watchesEnded++;
    }
    this.#backends.delete(address);
    backend.release();
    // A diverted replica may serve again, on the same port.
    if (isOwn && this.#course) this.follow(this.#course);
    return fates;
  }
}
