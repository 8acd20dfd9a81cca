import type { Socket } from 'node:net';
import { lentReads } from '../../lent-reads.ts';
import { Answer } from './answer.ts';
import { AnswerReader, type Head } from './answer-reader.ts';
import type { Exchange } from './exchange.ts';
import { sendWithBody } from './question-writer.ts';

/** For a line's socket, unless it may switch protocols. A line copies what it keeps, and the buffer has room for a TLS record. */
export const sharedReads = lentReads(Buffer.allocUnsafeSlow(16 * 1024));

/** A connection to a server that speaks HTTP/1.1, and so carries one exchange at a time. */
export class Line {
  readonly #socket: Socket;
  readonly #onFree: (line: Line) => void;
  readonly #onData = (data: Buffer): void => this.#read(data);
  readonly #onEnd = (): void =>
    this.#reader?.endsAtClose ? this.#finish(false) : this.#fail('the server hung up');
  #exchange: Exchange | undefined;
  #reader: AnswerReader | undefined;
  #answer: Answer | undefined;
  #stopSending: (() => boolean) | undefined;

  /** `onFree` is called after each exchange that leaves the line fit for another. */
  constructor(socket: Socket, onFree: (line: Line) => void) {
    this.#socket = socket;
    this.#onFree = onFree;
    socket
      .on('data', this.#onData)
      .on('end', this.#onEnd)
      .on('error', (error) => this.#fail(error))
      .on('close', () => this.#fail('the server hung up'));
  }

  get isOpen(): boolean {
    return this.#socket.readyState === 'open';
  }

  close(): void {
    this.#socket.destroy();
  }

  carry(exchange: Exchange, head: string): void {
    const { method, body } = exchange.question;
    this.#exchange = exchange;
    this.#reader = new AnswerReader(
      method,
      (read) => this.#begin(read),
      (chunk) => this.#answer?.add(chunk),
    );
    exchange.wasSent = true;
    exchange.onHangUp = (): void => this.#fail(undefined);
    if (body) this.#stopSending = sendWithBody(this.#socket, head, body);
    else this.#socket.write(head, 'latin1');
  }

  #begin({ status, headers, text }: Head): void {
    if (status === 101 && !this.#exchange?.question.alone)
      throw new Error('it has switched protocols unasked');
    this.#answer = new Answer(status, headers, this.#socket);
    if (status === 101) this.#answer.switched = { socket: this.#socket, head: text };
    this.#exchange?.begin(this.#answer);
  }

  #read(data: Buffer): void {
    const reader = this.#reader;
    if (!reader) return void this.close();
    try {
      const used = reader.read(data);
      if (!reader.isDone) return;
      if (this.#answer?.switched) this.#handOver(data.subarray(used));
      else this.#finish(reader.keepsAlive && used === data.length);
    } catch (error) {
      this.#fail(error);
    }
  }

  /** From now on the connection is the reader's, and its exchange ends only with it. */
  #handOver(rest: Buffer): void {
    const exchange = this.#release();
    if (exchange) exchange.onHangUp = (): void => this.close();
    this.#socket.off('end', this.#onEnd).off('data', this.#onData).pause().unshift(rest);
  }

  #release(): Exchange | undefined {
    const exchange = this.#exchange;
    this.#stopSending?.();
    this.#exchange = this.#reader = this.#answer = this.#stopSending = undefined;
    return exchange;
  }

  #finish(keepsAlive: boolean): void {
    // A server can answer without waiting for the whole body.
    const isFit = keepsAlive && (this.#stopSending?.() ?? true);
    this.#release()?.finish();
    if (!isFit) return void this.close();
    if (this.#socket.isPaused()) this.#socket.resume();
    this.#onFree(this);
  }

  #fail(cause: unknown): void {
    this.#release()?.fail(cause);
    this.close();
  }
}
