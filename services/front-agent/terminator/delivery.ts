import { messageOf } from '../../../shared/system/errors.ts';
import type { Backend } from './backend.ts';
import type { Answer } from './wire/answer.ts';
import type { Exchange } from './wire/exchange.ts';

/** A request that a server has not answered. The client has been told nothing yet. */
export class Unanswered extends Error {
  readonly backend: Backend;
  /** If not, no byte of the request has left the front, and its body is unread. */
  readonly wasSent: boolean;

  constructor(backend: Backend, wasSent: boolean, cause: unknown) {
    super(`${backend.title} did not answer: ${messageOf(cause)}`);
    this.backend = backend;
    this.wasSent = wasSent;
  }
}

/** Returns the start of the answer, or throws `Unanswered`. */
export function answerFrom(backend: Backend, asked: Exchange): Promise<Answer> {
  return asked.answered.catch((error) => Promise.reject(new Unanswered(backend, asked.wasSent, error)));
}
