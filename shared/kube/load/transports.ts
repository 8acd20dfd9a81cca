import { type ClientHttp2Session, connect, constants } from 'node:http2';
import { Agent, request } from 'node:https';
import { Readable, type Writable } from 'node:stream';
import { createSecureContext } from 'node:tls';
import type { Endpoint } from '../api.ts';

export interface Exchange {
  method: string;
  path: string;
  contentType?: string;
  /** Text is sent at once; pieces are sent as they come. */
  body?: string | AsyncIterable<string>;
}

/** A way to reach the API that never retries: whatever goes wrong is the caller's to count. */
export interface Transport {
  send(exchange: Exchange): Promise<{ status: number; body: Readable }>;
  close(): void;
}

function write(outgoing: Writable, body: Exchange['body']): void {
  if (typeof body === 'object') Readable.from(body).pipe(outgoing);
  else outgoing.end(body);
}

/** One HTTP/1.1 connection, kept alive or made anew for each request. */
export function http1(
  { host, port, ca, identity }: Endpoint,
  { keepAlive }: { keepAlive: boolean },
): Transport {
  const agent = new Agent({
    keepAlive,
    maxSockets: 1,
    secureContext: createSecureContext({ ca, cert: identity, key: identity }),
  });
  return {
    send: ({ method, path, contentType = 'application/json', body }) =>
      new Promise((resolve, reject) => {
        const outgoing = request(
          { host, port, method, path, agent, headers: { 'content-type': contentType } },
          (response) => resolve({ status: response.statusCode ?? 0, body: response }),
        );
        write(outgoing.on('error', reject), body);
      }),
    close: () => agent.destroy(),
  };
}

/**
 * One HTTP/2 connection for any number of streams. A stream that crosses the server's GOAWAY was
 * never processed, and the protocol has the client open it on the next connection (RFC 9113, 8.7),
 * as Go's does. That alone is sent twice, and `onCrossed` counts it.
 */
export function http2({ host, port, ca, identity }: Endpoint, onCrossed: () => void): Transport {
  const secureContext = createSecureContext({ ca, cert: identity, key: identity });
  const sessions = new Set<ClientHttp2Session>();
  const toldToGo = new WeakSet<ClientHttp2Session>();
  let current: ClientHttp2Session | undefined;

  function session(): ClientHttp2Session {
    if (current && !current.closed && !current.destroyed) return current;
    const fresh = connect(`https://${host}:${port}`, { secureContext });
    // An error on the connection also fails each of its streams.
    fresh
      .on('error', () => {})
      .on('goaway', () => toldToGo.add(fresh))
      .on('close', () => sessions.delete(fresh));
    sessions.add(fresh);
    current = fresh;
    return fresh;
  }

  const send: Transport['send'] = (exchange) =>
    new Promise((resolve, reject) => {
      const { method, path, contentType = 'application/json', body } = exchange;
      const used = session();
      const stream = used.request({ ':method': method, ':path': path, 'content-type': contentType });
      let failure = new Error('the stream closed without a response');
      const unanswered = (): void => {
        if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM && toldToGo.has(used)) {
          onCrossed();
          resolve(send(exchange));
        } else {
          reject(failure);
        }
      };
      stream.on('error', (error) => {
        failure = error;
      });
      stream.on('close', unanswered).on('response', (headers) => {
        stream.off('close', unanswered);
        resolve({ status: headers[':status'] ?? 0, body: stream });
      });
      write(stream, body);
    });

  return { send, close: () => sessions.forEach((each) => void each.destroy()) };
}
