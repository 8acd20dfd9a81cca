import { constants, crc32, gzipSync } from 'node:zlib';
import { type Call, drained, finish } from '../call.ts';
import type { Answer } from '../wire/answer.ts';
import { encodingOf, type Reader } from './encodings.ts';
import { Feed } from './feed.ts';

/** How a watch's events travel: from whichever server has it, to its one client. */
export interface Channel {
  reader: Reader;
  /** Undefined unless the answer is a watch of the same form as the first. */
  eventsIn(answer: Answer): Feed | undefined;
  /** Returns a promise if the client must first take what it has been sent. */
  send(event: Buffer): Promise<void> | undefined;
  end(): void;
}

/** An answer with a length is a list or an error. */
const encodingIn = ({ status, headers }: Answer): ReturnType<typeof encodingOf> =>
  status === 200 && !headers['content-length'] && !headers['content-encoding']
    ? encodingOf(String(headers['content-type']))
    : undefined;

const batchBytes = 64 * 1024;

/**
 * Go's reader keeps the data of a member's last block until the next member begins, which would leave a
 * client one event behind. So the data is flushed, and the last block is an empty one.
 */
function gzipMember(data: Buffer): Buffer {
  const flushed = gzipSync(data, { level: constants.Z_BEST_SPEED, finishFlush: constants.Z_SYNC_FLUSH });
  const emptyLastBlock = Buffer.from([3, 0]);
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(crc32(data));
  trailer.writeUInt32LE(data.length, 4);
  return Buffer.concat([flushed, emptyLastBlock, trailer]);
}

/** Like the server, it makes each batch a gzip member of its own, so that an idle watch keeps no compressor. */
function compressing(call: Call, stallMs: number): Pick<Channel, 'send' | 'end'> {
  const batch: Buffer[] = [];
  let bytes = 0;
  const take = (): Buffer => {
    bytes = 0;
    return gzipMember(Buffer.concat(batch.splice(0)));
  };
  const flush = (): void => void (batch.length > 0 && !call.isOver() && call.out.write(take()));
  return {
    send(event) {
      if (batch.push(event) === 1) setImmediate(flush);
      bytes += event.length;
      if (bytes >= batchBytes) flush();
      return call.out.writableNeedDrain ? drained(call, stallMs) : undefined;
    },
    end: () => finish(call, stallMs, take()),
  };
}

/** Begins the client's answer, if the server's is a watch that the front can read. */
export function overHttp(call: Call, first: Answer, stallMs: number, gzip: boolean): Channel | undefined {
  const encoding = encodingIn(first);
  if (!encoding) return undefined;
  call.respond(200, {
    ...first.headers,
    ...(gzip && { 'content-encoding': 'gzip', vary: 'Accept-Encoding' }),
  });
  return {
    reader: encoding,
    eventsIn: (answer) => (encodingIn(answer) === encoding ? new Feed(answer, encoding) : undefined),
    send: (event) => (call.out.write(event) ? undefined : drained(call, stallMs)),
    end: () => finish(call, stallMs),
    ...(gzip && compressing(call, stallMs)),
  };
}
