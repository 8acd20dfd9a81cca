// All that the relay uses of Node beneath its public interface. Node's streams allocate for each read and
// each write, which costs more than the kernel's own work. `self-check.ts` tries each use when the relay starts.

import { writeSync } from 'node:fs';
import { type Server, Socket, type SocketConstructorOpts } from 'node:net';
import { lentReads } from '../lent-reads.ts';

interface Handle {
  fd: number;
  readStop(): void;
  onconnection(error: number, accepted: Handle): void;
}

const handleOf = (owner: Socket | Server): Handle | null =>
  (owner as unknown as { _handle: Handle | null })._handle;

const buffer = Buffer.allocUnsafeSlow(256 * 1024);
const onread = lentReads(buffer);

/** A socket whose `data` is lent: all share one buffer, which the next read overwrites. With a handle, it begins paused. */
export function lendingSocket(handle?: Handle): Socket {
  return new Socket({ allowHalfOpen: true, onread, handle, pauseOnCreate: true } as SocketConstructorOpts);
}

export const isLent = (chunk: Buffer): boolean => chunk.buffer === buffer.buffer;

/** From now on a listening server's connections go to `accept`, as paused lending sockets. Node has no option for that. */
export function acceptLending(server: Server, accept: (client: Socket) => void): void {
  const listener = handleOf(server);
  if (!listener) return;
  listener.onconnection = (error, handle): void => {
    // Out of descriptors, an accept fails; the connections that exist must go on.
    if (!error) accept(lendingSocket(handle));
  };
}

/** Writes what the kernel takes at once, if nothing is queued before it. Returns how many bytes that was. */
export function writeAtOnce(socket: Socket, bytes: Buffer): number {
  const fd = handleOf(socket)?.fd ?? -1;
  if (fd < 0 || socket.connecting || socket.writableLength > 0) return 0;
  try {
    return writeSync(fd, bytes);
  } catch (error) {
    // The caller's ordinary write waits for room, or closes a broken socket. That must wait until its last bytes are read.
    const isBroken = ['EPIPE', 'ECONNRESET'].includes((error as NodeJS.ErrnoException).code ?? '');
    return isBroken && !socket.readableEnded ? bytes.length : 0;
  }
}

/** Stops reading permanently: a later `resume()` has no effect. */
export function stopReading(socket: Socket): void {
  handleOf(socket)?.readStop();
}
