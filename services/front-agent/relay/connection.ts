import type { Socket } from 'node:net';
import { withSocketPath } from '../../../shared/host/relay/socket-path.ts';
import { offersHttp2 } from './client-hello.ts';
import { Flow } from './flow.ts';
import { lendingSocket, stopReading } from './sockets.ts';

const connectTimeoutMs = 3000;
const mostHelloChunks = 64;
const ignore = (): void => {};

export function dial(backend: string): Socket {
  const [host, port] = backend.split(':');
  const server = lendingSocket()
    .setNoDelay()
    .connect({ host, port: Number(port) });
  const timer = setTimeout(() => server.destroy(), connectTimeoutMs).unref();
  return server.once('connect', () => clearTimeout(timer));
}

/** Dials a terminator, and tells it the client's address in a line of the PROXY protocol. */
export function introduce(
  { remoteAddress, remotePort, localAddress, localPort }: Socket,
  via: string,
): Socket {
  const server = lendingSocket();
  // A Unix socket connects within the call, before its directory is closed again.
  withSocketPath(via, async (path) => server.connect(path)).catch(() => server.destroy());
  server.write(`PROXY TCP4 ${remoteAddress} ${localAddress} ${remotePort} ${localPort}\r\n`);
  return server;
}

/** What a relay has learnt of a connection. */
export interface Knowledge {
  backend: string;
  http2: boolean;
  turns: number;
  unanswered: boolean;
  idleMs: number;
}

/** A client, joined to a backend. The bytes are encrypted, so the relay knows only which side sent bytes, and when. */
export class Connection {
  readonly backend: string;
  readonly up: Flow;
  readonly down: Flow;
  /** Whether the client offered HTTP/2. */
  http2 = false;
  /** How many times the client has begun to speak. The second time ends a TLS handshake. */
  turns = 0;
  /** When the client began its present turn, if the server has not answered it. */
  unansweredSince: number | undefined;
  /** When the client last spoke or was first answered. A stream of watch events is not activity. */
  activeAt = performance.now();

  /** Called when the client begins a turn, before any of it is passed on. */
  onTurn: ((chunk: Buffer) => void) | undefined;
  readonly #sockets: [client: Socket, server: Socket];
  #hello: Buffer[] | undefined = [];

  constructor(client: Socket, server: Socket, backend: string, onClosed: () => void) {
    this.backend = backend;
    this.#sockets = [client, server];
    this.up = new Flow(client, server, (chunk) => this.#clientSpoke(chunk));
    this.down = new Flow(server, client, () => this.#serverSpoke());

    let open = this.#sockets.filter(({ closed }) => !closed).length;
    const closed = (): void => {
      if (--open === 0) onClosed();
    };
    // An error closes the socket, and its flow passes that on.
    for (const socket of this.#sockets) socket.on('error', ignore).on('close', closed);
  }

  get client(): Socket {
    return this.#sockets[0];
  }

  /** Stops reading permanently and gives the sockets up, if no byte is in this process. */
  detach(): { sockets: [Socket, Socket]; knowledge: Knowledge } | undefined {
    const midHello = this.#hello !== undefined && this.turns > 0;
    if (!this.up.isEmpty || !this.down.isEmpty || midHello) return undefined;
    for (const socket of this.#sockets) stopReading(socket);
    const { backend, http2, turns } = this;
    const [unanswered, idleMs] = [this.unansweredSince !== undefined, performance.now() - this.activeAt];
    return { sockets: this.#sockets, knowledge: { backend, http2, turns, unanswered, idleMs } };
  }

  /** Goes on where another relay left off. */
  recall({ http2, turns, unanswered, idleMs }: Knowledge): void {
    Object.assign(this, { http2, turns, activeAt: performance.now() - idleMs });
    if (unanswered) this.unansweredSince = this.activeAt;
    if (turns > 0) this.#hello = undefined;
  }

  destroy(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  #clientSpoke(chunk: Buffer): void {
    this.activeAt = performance.now();
    if (this.unansweredSince === undefined) {
      this.unansweredSince = this.activeAt;
      this.turns++;
      this.onTurn?.(chunk);
    }
    if (!this.#hello) return;
    this.#hello.push(Buffer.from(chunk));
    const offered = offersHttp2(Buffer.concat(this.#hello));
    this.http2 = offered === true;
    if (offered !== undefined || this.#hello.length >= mostHelloChunks) this.#hello = undefined;
  }

  #serverSpoke(): void {
    if (this.unansweredSince === undefined) return;
    this.unansweredSince = undefined;
    this.activeAt = performance.now();
  }
}
