import type { Socket } from 'node:net';
import type { Origin } from './arrivals.ts';
import type { Call, Caller } from './call.ts';
import type { Limits } from './limits.ts';

/** How long a graceful close may take. */
const closeMs = 1000;

/** One connection from the relay, and the bounds on it. */
export class Client {
  readonly origin: Origin;
  caller: Caller | undefined;
  /** Whether it claims to be another replica's front. */
  isHop = false;
  dismissed = false;
  onDismissal: (() => void) | undefined;
  /** How an idle connection is closed. */
  close: () => void;
  readonly #socket: Socket;
  readonly #limits: Limits;
  readonly #calls = new Set<Call>();
  /** Incoming bytes do not restart this timer, so a client cannot keep a connection by sending its headers slowly. */
  #quiet: NodeJS.Timeout;
  #grace: NodeJS.Timeout | undefined;

  constructor(socket: Socket, origin: Origin, limits: Limits) {
    this.origin = origin;
    this.#socket = socket;
    this.#limits = limits;
    this.close = () => socket.destroy();
    this.#quiet = setTimeout(() => socket.destroy(), limits.firstRequestMs);
    socket
      .on('error', () => {})
      .once('close', () => {
        clearTimeout(this.#quiet);
        clearTimeout(this.#grace);
        this.abortCalls();
      });
  }

  get isBusy(): boolean {
    return this.#calls.size > 0;
  }

  get calls(): Call[] {
    return [...this.#calls];
  }

  abortCalls(): void {
    for (const call of this.calls) call.abort();
  }

  dismiss(): void {
    this.dismissed = true;
    this.onDismissal?.();
  }

  /** Says whether the front has given up the address that this client has connected to. */
  setStray(isStray: boolean): void {
    if (isStray) {
      this.dismiss();
      this.#grace ??= setTimeout(() => this.#socket.destroy(), this.#limits.strayMs);
    } else {
      clearTimeout(this.#grace);
      this.#grace = undefined;
    }
  }

  /** Returns whether the connection has room for the call. */
  admit(call: Call): boolean {
    clearTimeout(this.#quiet);
    call.out.once('close', () => {
      this.#calls.delete(call);
      if (this.isBusy || this.#socket.destroyed) return;
      this.#quiet = setTimeout(() => {
        this.close();
        this.#quiet = setTimeout(() => this.#socket.destroy(), closeMs);
      }, this.#limits.idleMs);
    });
    // HTTP/2 keeps to the limit by itself, but for streams that are just closing.
    return this.#calls.add(call).size <= 2 * this.#limits.requestsPerConnection;
  }
}
