import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { connect, type TLSSocket } from 'node:tls';
import type { Slot } from '../../../shared/contract/fields.ts';
import type { Server } from '../../../shared/terminator/protocol.ts';
import type { Credential, Keyring } from './keyring.ts';
import { Pool } from './pool.ts';
import type { Kind } from './target.ts';

/** A call that needs a backend to stay. */
export interface Passage {
  kind: Kind;
  /** Ends it, since the backend is about to stop. */
  cut(): void;
  /** For a watch: another backend has become the active one. */
  move?(): void;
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
  readonly slot: Slot;
  readonly address: string;
  readonly passages = new Set<Passage>();
  /** How many writes it has answered. */
  writes = 0;
  watchesMoved = 0;
  watchesEnded = 0;
  released = false;
  readonly #keys: Keyring;
  readonly #pools = new Map<Credential, Pool>();

  constructor({ slot, backend }: Server, keys: Keyring) {
    this.slot = slot;
    this.address = backend;
    this.#keys = keys;
  }

  #connect(credential: Credential): TLSSocket {
    const [host, port] = this.address.split(':');
    return connect({
      host,
      port: Number(port),
      secureContext: this.#keys.keys?.forServers[credential],
    }).setNoDelay();
  }

  /** The caller ends the request. It throws if HTTP/1.1 cannot carry it. */
  ask({ credential, alone, method, path, headers }: Question): ClientRequest {
    const createConnection = (): TLSSocket => this.#connect(credential);
    if (alone || this.released) return request({ method, path, headers, createConnection });
    const agent = this.#pools.get(credential) ?? new Pool(createConnection);
    this.#pools.set(credential, agent);
    return request({ method, path, headers, agent });
  }

  /** A request in flight is left to the server, which finishes those before it stops. */
  release(): void {
    this.released = true;
    for (const passage of [...this.passages]) if (passage.kind !== 'request') passage.cut();
    for (const pool of this.#pools.values()) pool.close();
  }
}

export function answerTo(asked: ClientRequest): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const hungUp = (): void => reject(new Error('the server hung up'));
    const answered = (answer: IncomingMessage): void => {
      // Every request closes, and an error's stack trace is dear.
      asked.off('close', hungUp);
      resolve(answer);
    };
    // The first listener stays, since a connection can also break after the answer has begun.
    asked.on('error', reject).on('response', answered).on('upgrade', answered).on('close', hungUp);
  });
}
