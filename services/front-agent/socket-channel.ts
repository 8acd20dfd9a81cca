// Passes TCP sockets from one process to another. Node offers that only between a parent and its child, so this file
// uses the pipe beneath Node's own channel. `relay/self-check.ts` tries it when the relay starts.
import { Socket, type SocketConstructorOpts } from 'node:net';

interface Pipe {
  constructor: new (type: number) => Pipe;
  fd: number;
  /** The socket that has come with the last read. */
  pendingHandle?: object;
  open(fd: number): number;
  writeLatin1String(request: object, text: string, socket?: object): number;
}

/** Node's number for a pipe that carries descriptors. */
const carriesSockets = 2;
const handleOf = (socket: Socket): Pipe => (socket as unknown as { _handle: Pipe })._handle;

/**
 * Puts such a pipe on the descriptor of a connected Unix socket that has not begun to read. The former socket is
 * never closed, because that would close the descriptor a second time.
 */
function reopen(connected: Socket): Pipe {
  const former = handleOf(connected.pause().unref());
  const pipe = new former.constructor(carriesSockets);
  if (pipe.open(former.fd) !== 0) throw new Error('a Unix socket cannot be made to carry sockets');
  return pipe;
}

/** The end that gives sockets away. It reads what the other end writes. */
export class Giver {
  readonly channel: Socket;
  readonly #waiting: Socket[] = [];
  #isEnding = false;

  constructor(connected: Socket) {
    const handle = reopen(connected);
    const write = handle.writeLatin1String.bind(handle);
    handle.writeLatin1String = (request, text): number =>
      write(request, text, this.#waiting[0] && handleOf(this.#waiting[0]));
    this.channel = new Socket({ handle } as SocketConstructorOpts)
      .on('error', () => {})
      .once('close', () => this.#waiting.splice(0).forEach((socket) => void socket.destroy()));
  }

  /** The socket must not have begun to read. It is closed here once it is on its way, which its peer does not notice. */
  give(socket: Socket): void {
    if (this.#waiting.push(socket) === 1) this.#send();
  }

  /** Closes the channel after the sockets that are waiting. */
  end(): void {
    this.#isEnding = true;
    if (this.#waiting.length === 0) this.channel.end();
  }

  /** Each socket travels with a byte of its own, so they go one at a time. */
  #send(): void {
    this.channel.write('.', 'latin1', (error) => {
      if (error) return;
      this.#waiting.shift()?.destroy();
      if (this.#waiting.length > 0) this.#send();
      else if (this.#isEnding) this.channel.end();
    });
  }
}

/**
 * Opens the end that takes sockets. `take` is called once for each socket that was given, and without one if this
 * process had no descriptor left for it.
 */
export function openTaker(connected: Socket, take: (socket: Socket | undefined) => void): Socket {
  const pipe = reopen(connected);
  function callback(): boolean {
    const handle = pipe.pendingHandle;
    pipe.pendingHandle = undefined;
    take(handle && new Socket({ handle } as SocketConstructorOpts));
    return true;
  }
  const onread = { buffer: Buffer.alloc(1), callback };
  return new Socket({ handle: pipe, onread } as SocketConstructorOpts).on('error', () => {});
}
