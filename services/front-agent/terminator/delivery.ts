// Gets a request to a server, and tells whether the server can have seen one that got no answer.
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { messageOf } from '../../../shared/system/errors.ts';
import { answerTo, type Backend } from './backend.ts';
import type { Call } from './call.ts';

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

/**
 * Sends a client's request once there is a connection, and returns the start of the answer or throws `Unanswered`.
 * A server that is still starting gets it only with `evenIfStarting`.
 */
export async function deliver(
  call: Call,
  asked: ClientRequest,
  backend: Backend,
  evenIfStarting = false,
): Promise<IncomingMessage> {
  let wasSent = false;
  const send = (): void => {
    wasSent = true;
    if (!call.body) return void asked.end();
    // A stream that the client has reset ends too, and the server must not take that for the whole body.
    call.body.once('end', () => call.isOver() || asked.end()).pipe(asked, { end: false });
  };
  asked.once('socket', (socket) => {
    if ((socket as TLSSocket).authorized) return send();
    socket.once('secureConnect', () => {
      if (evenIfStarting || backend.isKnownStarted) send();
      else asked.destroy(new Error('it is still starting'));
    });
  });
  try {
    return await answerTo(asked);
  } catch (error) {
    throw new Unanswered(backend, wasSent, error);
  }
}
