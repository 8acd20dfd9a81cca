// Keeps a kine's idea of the present revision moving while another kine writes to the same database.
//
// kine caches the revision, and its poll advances that cache only if the two agreed before. Another kine's write can
// part them, and then only a write of its own moves the cache. Until then, its progress notifications carry the old
// revision, and every streaming list waits for a newer one. From 1.35 an apiserver needs such lists to start.
import { once } from 'node:events';
import { type ClientHttp2Session, connect } from 'node:http2';
import { fieldOf, messageWith, numberOf } from '../../../shared/kube/protobuf.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { sleep } from '../../../shared/time.ts';
import type { Site } from '../members/member.ts';
import { storeFiles } from './tls.ts';

/** A read makes kine poll at once. This is time for that poll. */
const pollMs = 150;
const answerMs = 5000;
const prefixBytes = 5;

/** Outside Kubernetes's prefix, so no server ever sees it. */
const key = messageWith(Buffer.from('/baton/revision'));

/** Makes one gRPC call of etcd's, and returns the revision in the header of its first answer. */
async function revisionFrom(session: ClientHttp2Session, method: string, request: Buffer): Promise<number> {
  const signal = AbortSignal.timeout(answerMs);
  const stream = session.request(
    {
      ':method': 'POST',
      ':path': `/etcdserverpb.${method}`,
      'content-type': 'application/grpc',
      te: 'trailers',
    },
    { signal },
  );
  const message = Buffer.concat([Buffer.from([0, 0, 0, 0, request.length]), request]);
  // kine ends a watch whose client has no more to send.
  if (method.startsWith('Watch')) stream.write(message);
  else stream.end(message);
  let answer = Buffer.alloc(0);
  for await (const chunk of stream) {
    answer = Buffer.concat([answer, chunk]);
    if (answer.length >= prefixBytes && answer.length >= prefixBytes + answer.readUInt32BE(1))
      return numberOf(fieldOf(answer.subarray(prefixBytes), 1), 3) ?? 0;
  }
  throw new Error(`kine refused ${method}`);
}

/** For as long as `isWanted`, writes one empty key through a slot's kine whenever its revision is stuck. */
export async function keepRevisionMoving(site: Site, isWanted: () => boolean): Promise<void> {
  const identity = site.readPki(storeFiles.server);
  const tls = { ca: site.readPki(storeFiles.ca), cert: identity, key: identity };
  const session = connect(`https://${loopback}:${site.port('kine')}`, tls).on('error', () => {});
  try {
    await once(session, 'connect', { signal: AbortSignal.timeout(answerMs) });
    while (isWanted()) {
      // A read has the database's revision, and a new watch has the cached one.
      const stored = await revisionFrom(session, 'KV/Range', key);
      await sleep(pollMs);
      const cached = await revisionFrom(session, 'Watch/Watch', messageWith(key));
      if (cached < stored) await revisionFrom(session, 'KV/Put', key);
    }
  } catch (error) {
    if (isWanted()) throw error;
  } finally {
    session.destroy();
  }
}
