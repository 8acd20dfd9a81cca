import type { Duplex } from 'node:stream';
import { Packer } from './blocks.ts';

/** Past this many untaken bytes, the server has to wait. */
const mostBytes = 128 * 1024;
const hopByHop =
  /^(?:connection|keep-alive|proxy-connection|transfer-encoding|upgrade|te|trailer|http2-settings)$/;

/** Whether a header, in lower case, concerns only the connection on which it came. */
export const isHopByHop = (name: string): boolean => hopByHop.test(name);

/** Node's HTTP/2 refuses to repeat most headers. Only these change their meaning when joined. */
const keptApart = /^(?:set-cookie|warning)$/;

export type Headers = Record<string, string | string[] | undefined>;

export function addHeader(headers: Headers, name: string, value: string): void {
  const before = Object.hasOwn(headers, name) ? headers[name] : undefined;
  if (before === undefined) headers[name] = value;
  else headers[name] = keptApart.test(name) ? [before, value].flat() : `${before}, ${value}`;
}

/** After a switch of protocols: the connection, and the answer's head as the server wrote it. */
export interface Switched {
  socket: Duplex;
  head: string;
}

/** What can make a server wait. */
interface Tap {
  pause(): unknown;
  resume(): unknown;
}

/** A server's answer. Its body gathers here until it is taken, which costs far less than a stream does. */
export class Answer {
  readonly status: number;
  /** In lower case, and fit to be passed on. */
  readonly headers: Headers;
  switched: Switched | undefined;
  state: 'open' | 'whole' | 'broken' = 'open';
  readonly #tap: Tap;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #packer: Packer | undefined;
  #wake: (() => void) | undefined;

  constructor(status: number, headers: Headers, tap: Tap) {
    this.status = status;
    this.headers = headers;
    this.#tap = tap;
  }

  /** For a reader that will `recycle` what it takes from now on. */
  useBlocks(): void {
    this.#packer ??= new Packer();
  }

  /** It keeps no reference to the piece. */
  add(piece: Buffer): void {
    if (this.#packer) this.#packer.pack(piece, this.#chunks);
    else this.#chunks.push(Buffer.from(piece));
    this.#bytes += piece.length;
    if (this.#bytes >= mostBytes) this.#tap.pause();
    this.#wake?.();
  }

  end(state: 'whole' | 'broken'): void {
    if (this.state !== 'open') return;
    this.state = state;
    this.#wake?.();
  }

  /** All that has come since the last call. */
  take(): Buffer[] {
    const chunks = this.#chunks;
    this.#packer?.flush(chunks);
    // Once the answer has ended, its connection may be serving another.
    if (this.#bytes >= mostBytes && this.state === 'open') this.#tap.resume();
    this.#chunks = [];
    this.#bytes = 0;
    return chunks;
  }

  /** Calls `wake` whenever more has come, or the answer has ended. It replaces the function of an earlier call. */
  onMore(wake: (() => void) | undefined): void {
    this.#wake = wake;
  }

  /** Resolves when there is something to take, or the answer has ended. */
  async more(): Promise<void> {
    if (this.#bytes === 0 && this.state === 'open')
      await new Promise<void>((resolve) => this.onMore(resolve));
    this.onMore(undefined);
  }

  async text(): Promise<string> {
    const chunks = this.take();
    while (this.state === 'open') {
      await this.more();
      chunks.push(...this.take());
    }
    if (this.state === 'broken') throw new Error('the answer was cut short');
    return Buffer.concat(chunks).toString();
  }
}
