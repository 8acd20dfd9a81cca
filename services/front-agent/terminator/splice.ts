// Joins a client to a server that has switched protocols, as for `exec`. Either may close first, or only by half.
import type { Duplex } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { Switched } from './wire/answer.ts';

/** At a failed write, Node would close the socket with the server's last words unread. Its reading ends it soon enough. */
function ignoreFailedWrites(socket: Duplex): void {
  const { _write: write, _writev: writeAll } = socket;
  socket._write = (chunk, encoding, done): void => write.call(socket, chunk, encoding, () => done());
  socket._writev = (chunks, done): void => writeAll?.call(socket, chunks, () => done());
}

/**
 * Only after a 101: before that, the server would read the client's bytes as requests of the front's. It resolves when
 * the server has no more to send. Once all of that is on its way, the client has `stallMs` to close.
 */
export async function splice(client: Duplex, { socket, head }: Switched, stallMs: number): Promise<void> {
  ignoreFailedWrites(socket);
  client.allowHalfOpen = socket.allowHalfOpen = true;
  client.write(head, 'latin1');
  client.pipe(socket).pipe(client, { end: false });
  client.once('close', () => socket.destroy());
  // The client's own close comes behind whatever it still sends, so that must be read.
  socket.once('close', () => client.unpipe(socket).resume());
  await finished(socket, { writable: false }).catch(() => {});
  if (client.destroyed) return;
  client.end(socket.read() ?? undefined, () => {
    const timer = setTimeout(() => client.destroy(), stallMs).unref();
    client.once('close', () => clearTimeout(timer));
  });
}
