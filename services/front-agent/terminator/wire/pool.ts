import { once } from 'node:events';
import type { ConnectionOptions, TLSSocket } from 'node:tls';
import type { Exchange, Question } from './exchange.ts';
import { Line, sharedReads } from './line.ts';
import { headOf } from './question-writer.ts';

/**
 * An idle connection is closed within two sweeps, well before the server's own 90 s. So the server never
 * closes one that is about to be used.
 */
const sweepMs = 20_000;
const mostIdle = 256;

/** How connections to one server are made, under one credential. */
export interface Dialler {
  dial(options: ConnectionOptions): TLSSocket;
  /** Whether a question may go out on a connection that has just been made. */
  admits(question: Pick<Question, 'evenIfStarting'>): boolean;
}

export const stillStarting = 'it is still starting';

/** The HTTP/1.1 connections to one server. */
export class Pool {
  readonly #dialler: Dialler;
  /** The one that was used last is at the end. */
  readonly #idle: Line[] = [];
  /** How many, at the start, have been idle since the last sweep. */
  #unused = 0;
  #sweeper: NodeJS.Timeout | undefined;
  #isClosed = false;
  /** How many connections it has, in use or idle. */
  size = 0;

  constructor(dialler: Dialler) {
    this.#dialler = dialler;
  }

  /** It throws if HTTP/1.1 cannot carry the question. */
  carry(exchange: Exchange): void {
    const head = headOf(exchange.question);
    const line = exchange.question.alone ? undefined : this.#takeIdle();
    if (line) line.carry(exchange, head);
    else this.#open(exchange, head);
  }

  /** Opens connections before they are needed, one after another, so that the server is not held up. */
  async fill(size: number): Promise<void> {
    for (let left = Math.min(size, mostIdle) - this.size; left > 0 && !this.#isClosed; left--) {
      const socket = this.#dialShared();
      const line = new Line(socket, this.#keep);
      await once(socket, 'secureConnect');
      if (!this.#dialler.admits({})) return void line.close();
      this.#keep(line);
    }
  }

  /** Connections in use close when their answers have come. */
  close(): void {
    this.#isClosed = true;
    this.#drop(this.#idle.length);
  }

  #takeIdle(): Line | undefined {
    let line = this.#idle.pop();
    while (line && !line.isOpen) line = this.#idle.pop();
    this.#unused = Math.min(this.#unused, this.#idle.length);
    return line;
  }

  #dialShared(): TLSSocket {
    this.size++;
    return this.#dialler.dial({ onread: sharedReads } as ConnectionOptions).once('close', () => this.size--);
  }

  #open(exchange: Exchange, head: string): void {
    const { question } = exchange;
    const socket = question.alone ? this.#dialler.dial({}) : this.#dialShared();
    const fail = (cause: unknown): void => exchange.hangUp(cause);
    const closed = (): void => fail('the server hung up');
    exchange.onHangUp = (): void => void socket.destroy();
    socket.on('error', fail).on('close', closed);
    socket.once('secureConnect', () => {
      if (exchange.isOver || !this.#dialler.admits(question)) return fail(stillStarting);
      socket.off('error', fail).off('close', closed);
      new Line(socket, question.alone ? closeLine : this.#keep).carry(exchange, head);
    });
  }

  readonly #keep = (line: Line): void => {
    if (this.#isClosed || this.#idle.length >= mostIdle) return void line.close();
    this.#idle.push(line);
    this.#sweeper ??= setInterval(() => this.#drop(this.#unused), sweepMs).unref();
  };

  #drop(count: number): void {
    for (const line of this.#idle.splice(0, count)) line.close();
    this.#unused = this.#idle.length;
    if (this.#idle.length > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }
}

function closeLine(line: Line): void {
  line.close();
}
