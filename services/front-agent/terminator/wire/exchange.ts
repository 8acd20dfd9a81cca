import type { Readable } from 'node:stream';
import type { Credential } from '../keyring.ts';
import type { Answer } from './answer.ts';

export interface Body {
  stream: Readable;
  length: number | undefined;
  /** A stream that the client has reset ends too, and the server must not take that for the whole body. */
  isCut(): boolean;
}

export interface Question {
  method: string;
  path: string;
  /** Names in lower case and values, in turn. The body's framing is not among them. */
  headers: string[];
  credential: Credential;
  body?: Body;
  /** Its connection will serve no other. */
  alone?: boolean;
  /** It is sent even if the server may still be starting. */
  evenIfStarting?: boolean;
  /** Questions that name the same client may share a connection. */
  client?: object;
}

/** One question to a server, from the wish to send it until the end of its answer. */
export class Exchange {
  readonly question: Question;
  /** The start of the answer. It rejects if none comes. */
  readonly answered: Promise<Answer>;
  /** If not, no byte of the question has left the front, and its body is unread. */
  wasSent = false;
  isOver = false;
  /** How the connection that carries it breaks it off. */
  onHangUp: (() => void) | undefined;
  #answer: Answer | undefined;
  #resolve!: (answer: Answer) => void;
  #reject!: (error: unknown) => void;

  constructor(question: Question) {
    this.question = question;
    this.answered = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get isAnswered(): boolean {
    return this.#answer !== undefined;
  }

  begin(answer: Answer): void {
    this.#answer = answer;
    this.#resolve(answer);
  }

  finish(): void {
    this.isOver = true;
    this.onHangUp = undefined;
    this.#answer?.end('whole');
  }

  fail(cause: unknown): void {
    this.isOver = true;
    this.onHangUp = undefined;
    if (this.#answer) this.#answer.end('broken');
    else this.#reject(cause);
  }

  /** Breaks it off, unless it is over. */
  hangUp(cause: unknown = 'the front hung up'): void {
    if (this.isOver) return;
    const { onHangUp } = this;
    this.fail(cause);
    onHangUp?.();
  }
}
