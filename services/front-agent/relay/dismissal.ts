import { lapseMs } from '../../../shared/host/relay/protocol.ts';
import type { Connection } from './connection.ts';
import type { Route } from './route.ts';

/** No request fits in a TLS record this small: it is the client's goodbye. */
const goodbyeBytes = 31;
/** A session ticket looks like an answer, so a connection's first request can take up to its third turn. */
const firstRequestTurns = 3;

/**
 * Prepares for a server that will exit without finishing its requests. The requests that it has are left
 * to finish, and it gets no more, so a request that fails has certainly not been carried out.
 */
export class Dismissal {
  readonly #front: Route;
  readonly #backend: string;
  readonly #connections: Connection[];
  readonly #timer = setTimeout(() => this.release(), lapseMs.dismissal);
  #heldAt: number | undefined;
  #turnedAway = 0;

  constructor(front: Route, backend: string) {
    this.#front = front;
    this.#backend = backend;
    this.#connections = front.connections(backend);
    for (const connection of this.#connections.filter(({ http2 }) => !http2)) {
      // A new request closes its connection at once. If it were held, it would only fail later.
      connection.onTurn = (chunk): void => {
        if (connection.turns <= firstRequestTurns) return;
        if (chunk.length > goodbyeBytes) this.#turnedAway++;
        connection.destroy();
      };
    }
  }

  /** Renews the dismissal, and says how many HTTP/1.1 requests are still unanswered. */
  renew({ holdHttp2 }: { holdHttp2: boolean }): number {
    this.#timer.refresh();
    const open = this.#front.connections(this.#backend);
    if (holdHttp2) {
      // HTTP/2 requests are held instead of refused, since a GOAWAY may yet let their clients send them to the new server.
      this.#heldAt ??= performance.now();
      for (const { http2, up } of open) if (http2) up.hold();
    }
    return open.filter(({ http2, unansweredSince }) => !http2 && unansweredSince !== undefined).length;
  }

  release(): { heldMs: number; unparked: number } {
    clearTimeout(this.#timer);
    for (const connection of this.#connections) {
      connection.onTurn = undefined;
      connection.up.release();
    }
    return {
      heldMs: Math.round(performance.now() - (this.#heldAt ?? performance.now())),
      unparked: this.#turnedAway,
    };
  }
}
