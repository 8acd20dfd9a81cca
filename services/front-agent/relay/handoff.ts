import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { handoffSocket, withSocketPath } from '../../../shared/host/relay/socket-path.ts';
import { Giver } from '../socket-channel.ts';

/** Hands a route's clients to its terminator, so that none of their bytes pass through the relay. */
export class Handoff {
  readonly via: string;
  #giver: Giver | undefined;
  #opening: Promise<void> | undefined;
  #given = 0;
  /** What the terminator last said: how many more clients it has than it has taken from this channel. */
  #balance = 0;
  #isClosed = false;

  constructor(via: string) {
    this.via = via;
  }

  /** How many clients the terminator has, including those from earlier relays. */
  get clients(): number {
    return this.#giver ? this.#given + this.#balance : 0;
  }

  /** Resolves when the channel is open, or has failed to open. */
  open(): Promise<void> {
    this.#opening ??= this.#connect().catch(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  /** Returns false if there is no channel, and the client is still the caller's. */
  give(client: Socket): boolean {
    if (!this.#giver?.channel.writable) {
      void this.open();
      return false;
    }
    this.#given++;
    this.#giver.give(client);
    return true;
  }

  close(): void {
    this.#isClosed = true;
    this.#giver?.end();
  }

  async #connect(): Promise<void> {
    const socket = await withSocketPath(handoffSocket(this.via), async (path) => {
      const dialled = connect(path).pause();
      return once(dialled, 'connect').then(() => dialled);
    });
    if (this.#isClosed) return void socket.destroy();
    [this.#giver, this.#given, this.#balance] = [new Giver(socket), 0, 0];
    const channel = this.#giver.channel.unref().once('close', () => {
      [this.#giver, this.#opening] = [undefined, undefined];
    });
    createInterface(channel)
      .on('error', () => {})
      .on('line', (line) => {
        this.#balance = Number(line);
      });
  }
}
