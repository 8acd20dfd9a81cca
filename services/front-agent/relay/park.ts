import { setImmediate as nextTurn } from 'node:timers/promises';
import { lapseMs } from '../../../shared/host/relay/protocol.ts';
import { becomes, sleep } from '../../../shared/system/time.ts';
import type { Connection } from './connection.ts';
import type { Flow } from './flow.ts';
import type { Route } from './route.ts';

/** A request unanswered for this long, while the store is held, is taken to be in its handler. */
const inHandlerMs = 25;
/** A connection answered this often, over this long, while the store is held, does not need the store. */
const storeless = { answers: 5, ms: 100 };
const handshakeBoundMs = 1000;
const afterHandshakeMs = 150;

/**
 * Lets a former backend's handshakes finish. It also lets a connection that has been silent since
 * the switch grow idle, so that a client which made one request does not stretch the park.
 */
export async function settle(front: Route, backend: string, boundMs: number): Promise<void> {
  const all = (test: (connection: Connection) => boolean) => () => front.connections(backend).every(test);
  const declared = ({ http2, activeAt }: Connection): boolean =>
    http2 || activeAt > front.switchedAt || performance.now() - activeAt >= boundMs;
  await Promise.all([
    becomes(
      all(({ turns }) => turns >= 2),
      handshakeBoundMs,
    ).then(() => sleep(afterHandshakeMs)),
    becomes(all(declared), boundMs),
  ]);
}

/**
 * A Go server that shuts down closes idle HTTP/1.1 connections, which races with their next
 * request. A request already in its handler is answered with `Connection: close` instead. Holding
 * back the store's replies leaves one such request on each busy connection.
 */
export class Park {
  readonly #front: Route;
  readonly #backend: string;
  readonly #store: Route;
  readonly #boundMs: number;
  readonly #startedAt = performance.now();
  readonly #turnsAtStart: Map<Connection, number>;
  #storeTurnsAtSeal = new Map<Connection, number>();
  readonly #held: Flow[] = [];
  readonly #timer: NodeJS.Timeout;
  #heldMs: number | undefined;
  #unparked = 0;

  constructor(front: Route, backend: string, store: Route, boundMs: number) {
    this.#front = front;
    this.#backend = backend;
    this.#store = store;
    this.#boundMs = boundMs;
    this.#turnsAtStart = new Map(front.connections(backend).map((each) => [each, each.turns]));
    for (const connection of store.connections()) this.#hold(connection.down);
    this.#timer = setTimeout(() => this.release(), boundMs + lapseMs.park);
  }

  get #released(): boolean {
    return this.#heldMs !== undefined;
  }

  /** Resolves when every busy connection is parked, or at the bound. */
  async wait(): Promise<void> {
    while (!this.#done()) await sleep(2);
  }

  /** Holds HTTP/2 requests and HTTP/1.1 responses, unless a connection has come unparked. */
  async seal(): Promise<boolean> {
    // A response may be waiting in a socket that this turn of the event loop has not read.
    await nextTurn();
    await nextTurn();
    if (!this.#done()) return false;
    if (this.#released) return true;
    const connections = this.#front.connections(this.#backend);
    this.#unparked = connections.filter((each) => this.#isBusy(each) && !this.#isParked(each)).length;
    for (const each of connections) this.#hold(each.http2 ? each.up : each.down);
    this.#storeTurnsAtSeal = new Map(this.#store.connections().map((each) => [each, each.turns]));
    return true;
  }

  /**
   * Lets the store answer what the server asks after the seal, which is for its own shutdown and for no client.
   * A server has a connection for each kind of resource, so requests for the other kinds stay parked.
   */
  answerServer(): void {
    if (this.#released) return;
    for (const [each, turns] of this.#storeTurnsAtSeal) {
      if (each.turns > turns) each.down.release();
      else each.onTurn = () => each.down.release();
    }
  }

  release(): { heldMs: number; unparked: number } {
    clearTimeout(this.#timer);
    for (const each of this.#storeTurnsAtSeal.keys()) each.onTurn = undefined;
    this.#heldMs ??= Math.round(this.#elapsedMs());
    for (const flow of this.#held.splice(0).reverse()) flow.release();
    return { heldMs: this.#heldMs, unparked: this.#unparked };
  }

  #hold(flow: Flow): void {
    flow.hold();
    this.#held.push(flow);
  }

  #elapsedMs(): number {
    return performance.now() - this.#startedAt;
  }

  #done(): boolean {
    if (this.#released || this.#elapsedMs() >= this.#boundMs) return true;
    const connections = this.#front.connections(this.#backend);
    // HTTP/2 streams get a moment to park too, so that fewer of them cross the GOAWAY.
    if (connections.length > 0 && this.#elapsedMs() < inHandlerMs) return false;
    return connections.every(
      (each) => !this.#isBusy(each) || this.#isParked(each) || this.#isStoreless(each),
    );
  }

  #isBusy({ http2, activeAt }: Connection): boolean {
    return !http2 && performance.now() - activeAt < this.#boundMs;
  }

  #isParked({ unansweredSince }: Connection): boolean {
    return unansweredSince !== undefined && performance.now() - unansweredSince >= inHandlerMs;
  }

  #isStoreless(connection: Connection): boolean {
    const turns = connection.turns - (this.#turnsAtStart.get(connection) ?? 0);
    return turns > storeless.answers && this.#elapsedMs() >= storeless.ms;
  }
}
