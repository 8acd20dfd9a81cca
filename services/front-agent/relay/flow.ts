import type { Socket } from 'node:net';
import { writeAtOnce } from './sockets.ts';

/** Past this, a held flow stops reading and TCP pushes back on the sender. */
export const mostHeldBytes = 256 * 1024;

/** One direction of a connection. It forwards bytes and the half-close, and can hold both back. */
export class Flow {
  readonly #source: Socket;
  readonly #sink: Socket;
  #held: Buffer[] | undefined;
  #heldBytes = 0;
  #ending: 'end' | 'close' | undefined;

  constructor(source: Socket, sink: Socket, observe: (chunk: Buffer) => void) {
    this.#source = source;
    this.#sink = sink;
    source.on('data', (chunk: Buffer) => {
      observe(chunk);
      this.#forward(chunk);
    });
    source.on('end', () => this.#finish('end'));
    source.on('close', () => this.#finish('close'));
    // A socket that comes from another relay may have ended on its way.
    if (source.readableEnded || source.destroyed) this.#finish(source.destroyed ? 'close' : 'end');
    sink.on('drain', () => {
      if (this.#heldBytes < mostHeldBytes) source.resume();
    });
  }

  /** Whether it is open, and every byte that it has read is with the kernel again. */
  get isEmpty(): boolean {
    const [source, sink] = [this.#source, this.#sink];
    const open = source.readyState === 'open' && sink.readyState === 'open' && !this.#ending;
    return open && !this.#held && source.readableLength === 0 && sink.writableLength === 0;
  }

  hold(): void {
    this.#held ??= [];
  }

  /** Sends what was held in one write, so that a response and the TLS close behind it arrive together. */
  release(): void {
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    this.#heldBytes = 0;
    // While a slow reader is behind, the source stays paused until the sink's `drain`. Otherwise each hold would add to the backlog.
    if (!this.#sink.writableNeedDrain) this.#source.resume();
    if (held.length > 0) this.#forward(Buffer.concat(held));
    if (this.#ending) this.#finish(this.#ending);
  }

  /** The next read overwrites the chunk's buffer, so bytes that have to wait are copied. */
  #forward(chunk: Buffer): void {
    if (this.#held) {
      this.#held.push(Buffer.from(chunk));
      this.#heldBytes += chunk.length;
      if (this.#heldBytes >= mostHeldBytes) this.#source.pause();
    } else if (this.#sink.writable) {
      const sent = writeAtOnce(this.#sink, chunk);
      if (sent < chunk.length && !this.#sink.write(Buffer.from(chunk.subarray(sent)))) this.#source.pause();
    }
  }

  #finish(how: 'end' | 'close'): void {
    this.#ending = how;
    // If no bytes are held, the close is passed on at once. Until the client sees the close, it may send another request.
    if (this.#heldBytes > 0) return;
    if (how === 'end') this.#sink.end();
    else if (this.#sink.connecting && this.#sink.writableLength === 0) this.#sink.destroy();
    // Its peer may read no more until it can write again.
    else this.#sink.resume().destroySoon();
  }
}
