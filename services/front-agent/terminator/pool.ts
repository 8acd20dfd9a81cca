import { Agent, type ClientRequest } from 'node:http';
import type { Socket } from 'node:net';

/**
 * An idle connection is closed within two sweeps, well before the server's own 90 s. So the server never
 * closes one that is about to be used.
 */
const sweepMs = 20_000;
const mostIdle = 256;

/**
 * Keeps connections to one server alive. Node's own agent works out a name, a copy of its options and a
 * timer for each request, which is an eighth of what the request costs here.
 */
export class Pool extends Agent {
  readonly #connect: () => Socket;
  /** The one that was used last is at the end. */
  readonly #idle: Socket[] = [];
  /** How many, at the start, have been idle since the last sweep. */
  #unused = 0;
  readonly #sweeper = setInterval(() => this.#drop(this.#unused), sweepMs).unref();
  #closed = false;

  constructor(connect: () => Socket) {
    super({ keepAlive: true });
    this.#connect = connect;
  }

  /** Node calls this for each request. */
  addRequest(request: ClientRequest): void {
    let socket = this.#idle.pop();
    while (socket && socket.readyState !== 'open') socket = this.#idle.pop();
    this.#unused = Math.min(this.#unused, this.#idle.length);
    request.onSocket(socket ?? this.#open());
  }

  /** Connections in use close when their answers have come. */
  close(): void {
    this.#closed = true;
    clearInterval(this.#sweeper);
    this.#drop(this.#idle.length);
  }

  #open(): Socket {
    const socket = this.#connect();
    return socket
      .on('error', () => {})
      .on('free', () => {
        if (this.#closed || this.#idle.length >= mostIdle) socket.destroy();
        else this.#idle.push(socket);
      });
  }

  #drop(count: number): void {
    for (const socket of this.#idle.splice(0, count)) socket.destroy();
    this.#unused = this.#idle.length;
  }
}
