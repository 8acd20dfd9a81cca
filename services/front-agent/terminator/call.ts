import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { STATUS_CODES } from 'node:http';
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import type { Duplex, Readable, Writable } from 'node:stream';
import type { Identity } from './identity.ts';

/** A client's connection, or the client that another replica's front speaks for. */
export interface Caller {
  address: string;
  /** Undefined if it has shown no certificate. */
  identity: Identity | undefined;
  /** How many fronts have passed its request on, and the host of the last. */
  hops?: number;
  from?: string;
  /** Has the client connect anew, without failing a request. */
  dismiss(): void;
}

/** One request of a client, over either protocol. */
export interface Call {
  caller: Caller;
  method: string;
  url: string;
  /** Names and values, in turn. */
  headers: string[];
  body?: Readable;
  /** The connection, if the client has asked to switch protocols on it. */
  upgrade?: Duplex;
  /** The connection, if it can carry several calls at once. */
  session?: object;
  /** Takes the answer's body. It closes when the call is over, however that came. */
  out: Writable;
  isOver(): boolean;
  /** It may change `headers`. */
  respond(status: number, headers: OutgoingHttpHeaders): void;
  /** Breaks it off, so that the client cannot take half an answer for a whole. */
  abort(): void;
}

export function overHttp1(
  caller: Caller,
  request: IncomingMessage,
  response: ServerResponse,
  isLast: () => boolean,
): Call {
  const { method = '', url = '', rawHeaders, headers: named, socket } = request;
  return {
    caller,
    method,
    url,
    headers: rawHeaders,
    body: named['transfer-encoding'] || Number(named['content-length']) > 0 ? request : undefined,
    out: response,
    isOver: () => response.destroyed || socket.destroyed,
    respond(status, headers) {
      response.writeHead(status, isLast() ? { ...headers, connection: 'close' } : headers);
      if (!headers['content-length']) response.flushHeaders();
    },
    abort() {
      socket.destroy();
      // The answer to a pipelined request has no socket yet, and would not hear of its close.
      if (!response.socket && !response.writableFinished) response.emit('close');
    },
  };
}

export function overHttp2(
  caller: Caller,
  stream: ServerHttp2Stream,
  named: IncomingHttpHeaders,
  rawHeaders: string[],
): Call {
  stream.on('error', () => {});
  // Node does this itself only for HTTP/1.1.
  if (named.expect?.toLowerCase() === '100-continue' && !stream.closed && !stream.destroyed)
    stream.additionalHeaders({ ':status': 100 });
  return {
    caller,
    method: named[':method'] ?? '',
    url: named[':path'] ?? '',
    headers: rawHeaders,
    body: stream.endAfterHeaders ? undefined : stream,
    session: stream.session,
    out: stream,
    isOver: () => stream.closed || stream.destroyed,
    respond: (status, headers) => stream.respond(Object.assign(headers, { ':status': status })),
    abort: () => void stream.destroy(new Error('broken off')),
  };
}

/** Clients try again at this header, so it is only for a request that no server has seen. */
export const retryAfter = { 'retry-after': '1' };

/** An answer of the front's own, in the form of a server's. */
export function refuse(call: Call, code: number, message: string, headers: OutgoingHttpHeaders = {}): void {
  if (call.isOver()) return;
  const reason = STATUS_CODES[code]?.replaceAll(' ', '');
  const body = JSON.stringify({
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message,
    reason,
    code,
  });
  call.respond(code, {
    ...headers,
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(body),
  });
  call.body?.resume();
  if (!call.out.writableEnded) call.out.end(body);
}

/** Waits until the client has taken what was written, or the call is over. One that takes nothing for `stallMs` is dropped. */
export async function drained(call: Call, stallMs: number | undefined): Promise<void> {
  if (call.isOver()) return;
  const timer = stallMs === undefined ? undefined : setTimeout(call.abort, stallMs);
  await new Promise<void>((resolve) => {
    const done = (): void => {
      call.out.off('drain', done).off('close', done);
      resolve();
    };
    call.out.on('drain', done).on('close', done);
  });
  clearTimeout(timer);
}

/** Ends the answer. A client that has not taken it within `stallMs` is dropped. */
export function finish(call: Call, stallMs: number | undefined, last?: Buffer): void {
  if (call.isOver()) return;
  call.body?.resume();
  call.out.end(last);
  if (stallMs === undefined) return;
  const timer = setTimeout(call.abort, stallMs);
  call.out.on('close', () => clearTimeout(timer));
}
