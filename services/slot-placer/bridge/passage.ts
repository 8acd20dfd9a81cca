// Takes one gRPC call from the server to the store, and its answers back.
import {
  type ClientHttp2Session,
  constants,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import { framed } from '../../../shared/kube/grpc.ts';
import { noMemoryLimit } from '../../../shared/system/http2.ts';

export const windowBytes = 4 << 20;
/** A list of large objects must not trickle through a small window. */
export const settings = { settings: { initialWindowSize: windowBytes }, ...noMemoryLimit };

const grpcHeaders = { ':status': 200, 'content-type': 'application/grpc' };
const unavailable = '14';

export const isOver = (stream: ServerHttp2Stream): boolean => stream.closed || stream.destroyed;

export function answer(stream: ServerHttp2Stream, message: Buffer = Buffer.alloc(0)): void {
  if (isOver(stream)) return;
  stream.respond(grpcHeaders, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
  stream.resume().end(framed(message));
}

/** Ends a call as a lost connection would. etcd's client then repeats a read, and resumes a watch. */
export function breakOff(stream: ServerHttp2Stream, why: string): void {
  if (isOver(stream)) return;
  if (stream.headersSent) return void stream.destroy(new Error(why));
  const status = { 'grpc-status': unavailable, 'grpc-message': encodeURIComponent(why) };
  stream.resume().respond({ ...grpcHeaders, ...status }, { endStream: true });
}

export interface Passage {
  /** Resolves when the store has sent its first message, or never will. */
  begun: Promise<unknown>;
  /** Resolves when the store has no more to do with the call. */
  ended: Promise<unknown>;
}

/** `request` stands for the call's own, if that has been read already. */
export function pass(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  store: ClientHttp2Session,
  request?: Buffer,
): Passage {
  const asked = store.request(headers).on('error', () => {});
  let trailers: IncomingHttpHeaders | undefined;
  if (request) asked.end(framed(request));
  else stream.pipe(asked);
  stream.once('close', () => asked.close(constants.NGHTTP2_CANCEL));
  stream.once('wantTrailers', () => stream.sendTrailers(trailers ?? {}));

  const ended = new Promise<void>((resolve) => {
    const end = (): void => {
      // gRPC repeats a call that the store has not taken, even a write.
      if (asked.rstCode === constants.NGHTTP2_REFUSED_STREAM) stream.close(asked.rstCode);
      else if (!trailers) breakOff(stream, 'the store has broken off the call');
      else if (!stream.writableEnded) stream.end();
      resolve();
    };
    asked.once('end', end).once('close', end);
  });
  asked.once('trailers', (received) => {
    trailers = received;
  });
  const begun = new Promise((resolve) => {
    asked.once('close', resolve).once('response', (response) => {
      if (isOver(stream)) return;
      // A refusal has its status among the headers, and nothing follows them.
      if (response['grpc-status']) trailers = response;
      stream.respond(response, trailers ? { endStream: true } : { waitForTrailers: true });
      asked.once('data', resolve).pipe(stream, { end: false });
    });
  });
  return { begun, ended };
}
