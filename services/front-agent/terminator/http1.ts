// Node's HTTP/1.1 server, with the repairs that a client on a kept connection needs.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import { type Call, overHttp1 } from './call.ts';
import type { Client } from './client.ts';

/** Turns the requests of connections that have ended TLS into calls. */
export class Http1 {
  readonly #server: Server;
  readonly #clients = new WeakMap<object, Client>();
  readonly #take: (client: Client, call: Call) => void;

  constructor(headerBytes: number, take: (client: Client, call: Call) => void) {
    this.#take = take;
    this.#server = createServer({ maxHeaderSize: headerBytes, keepAliveTimeout: 0 }, (request, response) =>
      this.#takeRequest(request, response),
    )
      .on('upgrade', (request, socket, head) => {
        socket.on('error', () => {}).unshift(head);
        this.#takeUpgrade(request).catch(() => socket.destroy());
      })
      // Node's own answer is lost, since it closes the socket before TLS has sent that.
      .on('clientError', (error: NodeJS.ErrnoException, socket) => {
        const status =
          error.code === 'HPE_HEADER_OVERFLOW' ? '431 Request Header Fields Too Large' : '400 Bad Request';
        if (!socket.writable || this.#clients.get(socket)?.isBusy) socket.destroy();
        else socket.end(`HTTP/1.1 ${status}\r\nconnection: close\r\n\r\n`, () => socket.destroy());
      });
    // By default Node silently drops the headers past the first thousand. The total size of the headers is still bounded.
    this.#server.maxHeadersCount = 0;
  }

  /**
   * Node pauses its parser at a request that comes before the last answer has drained. If the parser reads straight
   * from TLS, the next record then fails that request. A listener for `data` makes it read from the stream, which waits.
   */
  speak(socket: Socket, client: Client): void {
    const listener = (): void => {};
    this.#clients.set(socket, client);
    this.#server.emit('connection', socket);
    socket.on('data', listener).off('data', listener);
  }

  #takeRequest(request: IncomingMessage, response: ServerResponse, upgrades = false): void {
    const client = this.#clients.get(request.socket);
    if (!client?.caller) return void request.socket.destroy();
    const call = overHttp1(client.caller, request, response, () => upgrades || client.dismissed);
    if (call.body && !upgrades) closeOnlyAfter(request);
    this.#take(client, upgrades ? { ...call, body: undefined, upgrade: request.socket } : call);
  }

  /** An upgrade cannot take over from an answer that is under way. But a client can have read one before Node reports it sent. */
  async #takeUpgrade(request: IncomingMessage): Promise<void> {
    const { socket } = request;
    const earlier = this.#clients.get(socket)?.calls.map(({ out }) => out) ?? [];
    if (earlier.some((out) => !out.writableEnded)) return void socket.destroy();
    await Promise.all(earlier.map((out) => once(out, 'close')));
    if (socket.destroyed) return;
    const response = new ServerResponse(request).once('finish', () => socket.destroySoon());
    response.assignSocket(socket);
    // Node has let go of the socket, and a server that declines may have a long answer.
    socket.on('drain', () => response.emit('drain'));
    this.#takeRequest(request, response, true);
  }
}

/**
 * A server can refuse a request before its body has come. A close would then reset the connection, and a client that
 * is still sending would never read why. The bound on idle connections limits the wait.
 */
function closeOnlyAfter(request: IncomingMessage): void {
  const { socket } = request;
  const close = (): void => Socket.prototype.destroySoon.call(socket);
  socket.destroySoon = (): void => void (request.complete ? close() : request.once('end', close));
}
