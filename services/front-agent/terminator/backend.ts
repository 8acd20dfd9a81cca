import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import type { SlotName } from '../../../shared/contract/fields.ts';
import type { Server } from '../../../shared/host/terminator/protocol.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { Checkup } from './checkup.ts';
import { asFront } from './introduction.ts';
import type { Credential, Keyring, Keys } from './keyring.ts';
import type { Kind } from './target.ts';
import type { Headers } from './wire/answer.ts';
import { Exchange, type Question } from './wire/exchange.ts';
import type { Dialler } from './wire/pool.ts';
import { Pool } from './wire/pool.ts';
import { Sessions } from './wire/sessions.ts';

const readyzBoundMs = 5000;
export const checkBoundMs = 3000;
/** No server dies and listens again within this time. */
const shortestRestartMs = 500;
const startUpCheck = /^\[-\](poststarthook\/|informer-sync|autoregister-completion)/m;

/** A call that needs a backend to stay. */
export interface Passage {
  kind: Kind;
  /** Ends it, since the backend is about to stop. */
  cut(): void;
  /** For a watch: another backend has become the active one. */
  move?(): void;
  /** The backend has failed, and another serves. It goes there, unless the backend may be acting on it. */
  withdraw(): void;
  /** The backend will never answer. */
  abandon(): void;
}

/** The connections to a server under one credential. */
interface Way {
  pool: Pool;
  sessions: Sessions;
}

/** One slot's server. A request has a connection to itself, and the watches of one client share one. */
export class Backend {
  /** As it was last described. A restart can change its process and its settings. */
  server: Server;
  readonly passages = new Set<Passage>();
  /** How many writes it has answered. */
  writes = 0;
  released = false;
  /** Its own slot's keys, while the front still uses those of another. A connection outlives the slot whose keys it has. */
  futureKeys: Keys | undefined;
  readonly checkup = new Checkup(() => this.check());
  protected readonly keyring: Keyring;
  readonly #ways = new Map<Credential, Way>();
  #seenStartedAt = Number.NEGATIVE_INFINITY;

  constructor(server: Server, keys: Keyring) {
    this.server = server;
    this.keyring = keys;
  }

  get title(): string {
    return `the server in slot ${this.slot}`;
  }

  get slot(): SlotName {
    return this.server.slot;
  }

  /** A restarted server listens before it has its roles and resources, and would answer 403 or 404 meanwhile. */
  get isKnownStarted(): boolean {
    const { process } = this.server;
    return (
      (process !== undefined && isAlive(process)) ||
      performance.now() - this.#seenStartedAt < shortestRestartMs
    );
  }

  /** Asks the server whether it has finished starting. One that is unready for another reason can still answer for itself. */
  async hasStarted(): Promise<boolean> {
    const answer = await this.askAsFront('/readyz', readyzBoundMs, true).catch(() => undefined);
    if (!answer) return false;
    const isUnwell = answer.body.includes('[-]') && !startUpCheck.test(answer.body);
    if (answer.status === 200 || isUnwell) this.#seenStartedAt = performance.now();
    return this.isKnownStarted;
  }

  /** A pooled connection is taken to lead to a server that has started, so the check makes none before that. */
  protected async check(): Promise<boolean> {
    return (await this.askAsFront('/readyz', checkBoundMs, !this.isKnownStarted)).status === 200;
  }

  protected frontHeaders(): string[] {
    return asFront(this.server.requestHeaders);
  }

  protected connect(credential: Credential, options: ConnectionOptions): TLSSocket {
    const [host, port] = this.server.backend.split(':');
    return connect({
      ...options,
      host,
      port: Number(port),
      secureContext: (this.futureKeys ?? this.keyring.keys)?.forServers[credential],
    }).setNoDelay();
  }

  async askAsFront(
    path: string,
    boundMs: number,
    alone = false,
  ): Promise<{ status: number; headers: Headers; body: string }> {
    const headers = this.frontHeaders();
    const asked = this.ask({
      method: 'GET',
      path,
      headers,
      credential: 'proxy',
      alone,
      evenIfStarting: true,
    });
    const timer = setTimeout(
      () => asked.hangUp(new BatonError('Timeout', `${this.title} is silent`)),
      boundMs,
    );
    try {
      const answer = await asked.answered;
      return { status: answer.status, headers: answer.headers, body: await answer.text() };
    } finally {
      clearTimeout(timer);
    }
  }

  /** It throws if HTTP/1.1 cannot carry the question. */
  ask(question: Question): Exchange {
    const { credential, client, alone } = question;
    const { pool, sessions } = this.#wayFor(credential);
    const exchange = new Exchange(question);
    if (client && !alone) sessions.carry(exchange, client);
    else pool.carry(exchange);
    if (this.released) this.reconnect();
    return exchange;
  }

  /** Opens as many connections as another backend has. */
  async prepareToReplace(other: Backend): Promise<void> {
    for (const [credential, { pool }] of other.#ways) await this.#wayFor(credential).pool.fill(pool.size);
  }

  #wayFor(credential: Credential): Way {
    const known = this.#ways.get(credential);
    if (known) return known;
    const dialler: Dialler = {
      dial: (options) => this.connect(credential, options),
      admits: ({ evenIfStarting }) => evenIfStarting || this.isKnownStarted,
    };
    const pool = new Pool(dialler);
    const way = { pool, sessions: new Sessions(dialler, pool) };
    this.#ways.set(credential, way);
    return way;
  }

  /** A request in flight is left to the server, which finishes those before it stops. */
  release(): void {
    this.released = true;
    for (const passage of [...this.passages]) if (passage.kind !== 'request') passage.cut();
    this.reconnect();
  }

  /** Later requests get new connections. */
  reconnect(): void {
    for (const { pool, sessions } of this.#ways.values()) for (const each of [pool, sessions]) each.close();
    this.#ways.clear();
  }
}
