import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type ClientHttp2Session, connect } from 'node:http2';
import { setImmediate } from 'node:timers/promises';
import { framed, messagesIn } from '../../kube/grpc.ts';
import { bounded } from '../../system/time.ts';
import type { Slot } from '../members/slot.ts';
import { storeClientFiles, storeFiles } from './tls.ts';

/** Makes one of etcd's gRPC calls, such as `KV/Range`, and returns its first answer. */
export type Call = (method: string, request?: Buffer, signal?: AbortSignal) => Promise<Buffer>;

const answerMs = 5000;

/** Opens a connection to etcd or kine at `url`, with the credentials that the cluster has for its store. */
export function connectToStore(slot: Slot, url: string): ClientHttp2Session {
  const own = slot.pki(storeFiles.server);
  const files = slot.spec.store.external
    ? storeClientFiles(slot)
    : { ca: slot.pki(storeFiles.ca), certificate: own, key: own };
  const [ca, cert, key] = [files.ca, files.certificate, files.key].map((path) => path && readFileSync(path));
  return connect(url, { ca, cert, key }).on('error', () => {});
}

/**
 * Makes a call, and gives its answers. It throws when the store has no more. Node runs promises while nghttp2 is in the
 * middle of a frame, and to destroy the stream or the session there can corrupt the heap, so callers go on a turn later.
 */
export async function* answersTo(
  session: ClientHttp2Session,
  method: string,
  request: Buffer,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const stream = session.request(
    {
      ':method': 'POST',
      ':path': `/etcdserverpb.${method}`,
      'content-type': 'application/grpc',
      te: 'trailers',
    },
    { signal },
  );
  let reason = '';
  for (const event of ['response', 'trailers'])
    stream.once(event, (headers) => {
      reason = headers['grpc-message'] ?? reason;
    });
  stream.write(framed(request));
  // kine ends a watch whose client has no more to send.
  if (!method.startsWith('Watch')) stream.end();
  try {
    for await (const message of messagesIn(stream)) yield await setImmediate(message);
  } catch (error) {
    await setImmediate();
    throw signal.aborted ? signal.reason : error;
  }
  await setImmediate();
  throw new Error(`the store refused ${method}${reason && `: ${reason}`}`);
}

export function callsOn(session: ClientHttp2Session): Call {
  const call: Call = async (method, request = Buffer.alloc(0), signal) => {
    if (!signal) return bounded(`the store's ${method}`, answerMs, (bound) => call(method, request, bound));
    const answers = answersTo(session, method, request, signal);
    const { value } = await answers.next();
    await answers.return(undefined);
    return value;
  };
  return call;
}

/** Makes calls on a connection of their own. */
export async function withStore<T>(slot: Slot, url: string, use: (call: Call) => Promise<T>): Promise<T> {
  const session = connectToStore(slot, url);
  try {
    await once(session, 'connect', { signal: AbortSignal.timeout(answerMs) });
    return await use(callsOn(session));
  } finally {
    session.destroy();
  }
}

/** By URL, the connections that `withKeptStore` has left open. */
const kept = new Map<string, ClientHttp2Session>();

/** For calls that come again and again, since a handshake costs more than the calls. The connection ends with the store. */
export async function withKeptStore<T>(slot: Slot, url: string, use: (call: Call) => Promise<T>): Promise<T> {
  let session = kept.get(url);
  if (!session || session.closed || session.destroyed) {
    const opened = connectToStore(slot, url).once(
      'close',
      () => kept.get(url) === opened && kept.delete(url),
    );
    kept.set(url, opened);
    session = opened;
  }
  try {
    return await use(callsOn(session));
  } catch (error) {
    session.destroy();
    throw error;
  }
}
