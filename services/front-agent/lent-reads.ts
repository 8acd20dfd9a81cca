import type { OnReadOpts, Socket } from 'node:net';

/**
 * The `onread` option for sockets that all read into `buffer`, where Node would allocate for each read. Their `data`
 * is lent: the next read of any of them overwrites it.
 */
export const lentReads = (buffer: Buffer): OnReadOpts => ({
  buffer,
  callback(this: Socket, length: number): boolean {
    this.emit('data', buffer.subarray(0, length));
    return true;
  },
});
