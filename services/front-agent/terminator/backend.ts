import { type ClientRequest, type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { connect, type TLSSocket } from 'node:tls';
import type { SlotName } from '../../../shared/contract/fields.ts';
import type { Server } from '../../../shared/host/terminator/protocol.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { Checkup } from './checkup.ts';
import { asFront } from './introduction.ts';
import type { Credential, Keyring } from './keyring.ts';
import { Pool } from './pool.ts';
import type { Kind } from './target.ts';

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

export interface Question {
  method: string;
  path: string;
  headers: string[];
  credential: Credential;
  /** Its connection will serve no other. */
  alone?: boolean;
}

/**
 * One slot's server. It is spoken to in HTTP/1.1, where each request has a connection to itself:
 * neither a bad token, at which the server hangs up, nor a client that does not read can touch another.
 */
export class Backend {
  /** As it was last described. A restart can change its process and its settings. */
  server: Server;
  readonly passages = new Set<Passage>();
  /** How many writes it has answered. */
  writes = 0;
  released = false;
  readonly checkup = new Checkup(() => this.check());
  protected readonly keyring: Keyring;
  readonly #pools = new Map<Credential, Pool>();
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

  protected connect(credential: Credential): TLSSocket {
    const [host, port] = this.server.backend.split(':');
    return connect({
      host,
      port: Number(port),
      secureContext: this.keyring.keys?.forServers[credential],
    }).setNoDelay();
  }

  async askAsFront(
    path: string,
    boundMs: number,
    alone = false,
  ): Promise<{ status?: number; headers: IncomingHttpHeaders; body: string }> {
    const asked = this.ask({
      method: 'GET',
      path,
      headers: this.frontHeaders(),
      credential: 'proxy',
      alone,
    });
    const timer = setTimeout(
      () => asked.destroy(new BatonError('Timeout', `${this.title} is silent`)),
      boundMs,
    );
    try {
      const answer = await answerTo(asked.end());
      return { status: answer.statusCode, headers: answer.headers, body: await text(answer) };
    } finally {
      clearTimeout(timer);
    }
  }

  /** The caller ends the request. It throws if HTTP/1.1 cannot carry it. */
  ask({ credential, alone, method, path, headers }: Question): ClientRequest {
    const createConnection = (): TLSSocket => this.connect(credential);
    if (alone || this.released)
      return request({ method, path, headers, createConnection }).once('upgrade', (_, socket, head) =>
        socket.on('error', () => {}).unshift(head),
      );
    const agent = this.#pools.get(credential) ?? new Pool(createConnection);
    this.#pools.set(credential, agent);
    return request({ method, path, headers, agent });
  }

  /** A request in flight is left to the server, which finishes those before it stops. */
  release(): void {
    this.released = true;
    for (const passage of [...this.passages]) if (passage.kind !== 'request') passage.cut();
    this.reconnect();
  }

  /** Later requests get new connections. */
  reconnect(): void {
    for (const pool of this.#pools.values()) pool.close();
    this.#pools.clear();
  }
}

export function answerTo(asked: ClientRequest): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const hungUp = (): void => reject(new Error('the server hung up'));
    const answered = (answer: IncomingMessage): void => {
      // Every request closes in the end. Removing the listener saves making an error, with its costly stack trace, for each.
      asked.off('close', hungUp);
      resolve(answer);
    };
    // The first listener stays, since a connection can also break after the answer has begun.
    asked.on('error', reject).on('response', answered).on('upgrade', answered).on('close', hungUp);
  });
}
