import { connect, type Socket } from 'node:net';
import { offersHttp2 } from './client-hello.ts';
import { Flow } from './flow.ts';

const connectTimeoutMs = 3000;
const mostHelloChunks = 64;

/** A client, joined to a backend. The bytes are encrypted, so all it knows is who spoke when. */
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
  readonly #sockets: Socket[];
  #hello: Buffer[] | undefined = [];

  constructor(client: Socket, backend: string, onClosed: () => void) {
    const [host, port] = backend.split(':');
    const server = connect({
      host,
      port: Number(port),
      allowHalfOpen: true,
      noDelay: true,
      timeout: connectTimeoutMs,
    });
    server.once('timeout', () => server.destroy()).once('connect', () => server.setTimeout(0));

    this.backend = backend;
    this.#sockets = [client, server];
    this.up = new Flow(client, server, (chunk) => this.#clientSpoke(chunk));
    this.down = new Flow(server, client, () => this.#serverSpoke());

    let open = this.#sockets.length;
    for (const socket of this.#sockets) {
      // An error closes the socket, and its flow passes that on.
      socket.on('error', () => {});
      socket.once('close', () => {
        if (--open === 0) onClosed();
      });
    }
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
    this.#hello.push(chunk);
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
