import type { RequestCounts } from '../../../shared/contract/counts.ts';
import type { OutputOf } from '../../../shared/contract/verbs.ts';
import type { Course, Server, TerminatorVerbs } from '../../../shared/host/terminator/protocol.ts';
import { canaryLapseMs } from '../../../shared/host/terminator/protocol.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { Backend, type Question } from './backend.ts';
import type { Call } from './call.ts';
import { Freshness } from './freshness.ts';
import { forServer } from './headers.ts';
import { type Introduction, introduce } from './introduction.ts';
import type { Keyring } from './keyring.ts';

/** Each watch that moves costs both sides a handshake, so they go one after another. */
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
  #active: Backend | undefined;
  #canary: { backend: Backend; share: number; onlyReads: boolean; until: number } | undefined;

  constructor(keys: Keyring) {
    this.#keys = keys;
  }

  get active(): Backend {
    if (!this.#active) throw new BatonError('FrontUnavailable', 'the terminator has no backend yet');
    return this.#active;
  }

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
    this.#active = this.#backendFor(course.active);
    if (course.active.backend === before?.active.backend) return;
    this.#canary = undefined;
    const watches = new Set(
      [...this.#backends.values()].flatMap(({ passages }) => [...passages].filter(({ move }) => move)),
    );
    for (const [place, watch] of [...watches].entries())
      setTimeout(() => watch.move?.(), place * moveEveryMs);
  }

  setCanary(server: Server, share: number, onlyReads = false): void {
    this.#canary =
      share > 0
        ? { backend: this.#backendFor(server), share, onlyReads, until: performance.now() + canaryLapseMs }
        : undefined;
  }

  /** For a request that will soon be over. */
  choose(isRead: boolean): Backend {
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
    return {
      method: call.method,
      path,
      headers: [...forServer(call, backend.server.requestHeaders, forwardedFor), ...headers],
      credential,
      alone: call.upgrade !== undefined,
    };
  }

  /** Waits until a backend has every write that another has answered. */
  async caughtUp(reader: Backend): Promise<void> {
    if (!this.#course?.slotsLag) return;
    const known = this.#freshness.get(reader) ?? new WeakMap<Backend, Freshness>();
    this.#freshness.set(reader, known);
    for (const writer of this.#backends.values()) {
      if (writer === reader) continue;
      const freshness = known.get(writer) ?? new Freshness(writer, reader);
      known.set(writer, freshness);
      await freshness.reached();
    }
  }

  count({ slot }: Backend, status: number, isRead = false): void {
    for (const counts of isRead ? [this.counts, this.readCounts] : [this.counts]) {
      const statuses = counts[slot] ?? {};
      statuses[status] = (statuses[status] ?? 0) + 1;
      counts[slot] = statuses;
    }
  }

  /** A canary that cannot be reached gets no more requests. */
  unreachable(backend: Backend): void {
    if (this.#canary?.backend === backend) this.#canary = undefined;
  }

  release(address: string): Fates {
    if (this.isActive(address)) throw new BatonError('NotAllowed', `${address} is the active backend`);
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
    return fates;
  }
}
