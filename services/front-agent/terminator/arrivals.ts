import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, isIPv4, type Server, type Socket } from 'node:net';
import type { Binding } from '../../../shared/host/relay/binding.ts';
import { handoffSocket, withSocketPath } from '../../../shared/host/relay/socket-path.ts';
import { openTaker } from '../socket-channel.ts';

const backlog = 4096;
const reportAfterMs = 20;

/** A client's address, and the address of the front that it has connected to. */
export interface Origin {
  address: string;
  reached: Binding;
}

async function listen(server: Server, path: string): Promise<void> {
  rmSync(path, { force: true });
  await withSocketPath(path, (short) => once(server.listen(short, backlog), 'listening'));
  // Out of descriptors, an accept fails; the connections that exist must go on.
  server.on('error', () => {});
}

/**
 * How clients come from the relay. It hands over their sockets once it has a channel for that. Until then it copies
 * a client's bytes, behind a line of the PROXY protocol.
 */
export class Arrivals {
  readonly #welcome: (socket: Socket, origin: Origin) => void;
  readonly #firstLineMs: number;
  readonly #copies = createServer((socket) => this.#takeCopy(socket));
  readonly #handoffs = createServer({ pauseOnConnect: true }, (socket) => this.#openChannel(socket));
  /** Each relay's channel, and how many sockets have come through it. */
  readonly #channels = new Map<Socket, number>();
  #handed = 0;
  #report: NodeJS.Timeout | undefined;

  constructor(firstLineMs: number, welcome: (socket: Socket, origin: Origin) => void) {
    this.#firstLineMs = firstLineMs;
    this.#welcome = welcome;
  }

  async listen(path: string): Promise<void> {
    await listen(this.#handoffs, handoffSocket(path));
    await listen(this.#copies, path);
  }

  close(): void {
    this.#copies.close();
    this.#handoffs.close();
    for (const channel of this.#channels.keys()) channel.destroy();
  }

  #takeCopy(socket: Socket): void {
    socket.on('error', () => {}).setTimeout(this.#firstLineMs, () => socket.destroy());
    // The relay writes its line in one piece, before all else.
    socket.once('data', (first: Buffer) => {
      const [line = '', address = '', front = '', port] =
        /^PROXY TCP4 (\S+) (\S+) \S+ (\S+)\r\n/.exec(first.toString('latin1', 0, 108)) ?? [];
      if (!isIPv4(address)) return void socket.destroy();
      socket.setTimeout(0).pause().unshift(first.subarray(line.length));
      this.#welcome(socket, { address, reached: { address: front, port: Number(port) } });
    });
  }

  #openChannel(connected: Socket): void {
    const channel: Socket = openTaker(connected, (socket) => {
      this.#channels.set(channel, (this.#channels.get(channel) ?? 0) + 1);
      if (socket) this.#takeHanded(socket);
      else this.#tellRelays();
    }).once('close', () => this.#channels.delete(channel));
    this.#channels.set(channel, 0);
    this.#tellRelays();
  }

  #takeHanded(socket: Socket): void {
    this.#handed++;
    socket.once('close', () => {
      this.#handed--;
      this.#tellRelays();
    });
    const { remoteAddress: address, localAddress = '', localPort: port } = socket;
    // A socket that has been reset has no address.
    if (address && port) this.#welcome(socket, { address, reached: { address: localAddress, port } });
    else socket.destroy();
  }

  /** The relay limits a front's connections. It knows how many it has given, so it is told only the difference. */
  #tellRelays(): void {
    this.#report ??= setTimeout(() => {
      this.#report = undefined;
      for (const [channel, taken] of this.#channels) channel.write(`${this.#handed - taken}\n`);
    }, reportAfterMs).unref();
  }
}
