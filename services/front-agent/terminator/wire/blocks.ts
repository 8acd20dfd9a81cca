// Memory for long answers. A new buffer for each TLS record would make V8 collect the whole heap again and again.

/** The most that a TLS record carries. */
export const blockBytes = 16 * 1024;
/** Node has a pool of its own for smaller buffers. */
const leastBytes = 4 * 1024;
const mostFree = 256;
const blocks = new WeakSet<ArrayBufferLike>();
const free: ArrayBufferLike[] = [];

function newBlock(): ArrayBufferLike {
  const { buffer } = Buffer.allocUnsafeSlow(blockBytes);
  blocks.add(buffer);
  return buffer;
}

export function copyOf(data: Buffer, start: number, end: number): Buffer {
  const length = end - start;
  const fits = length >= leastBytes && length <= blockBytes;
  const copy = fits ? Buffer.from(free.pop() ?? newBlock(), 0, length) : Buffer.allocUnsafe(length);
  data.copy(copy, 0, start, end);
  return copy;
}

/** Lets later copies use the memory of these chunks. Nothing may read them afterwards. */
export function recycle(chunks: Buffer[]): void {
  for (const { buffer } of chunks) if (free.length < mostFree && blocks.has(buffer)) free.push(buffer);
}
