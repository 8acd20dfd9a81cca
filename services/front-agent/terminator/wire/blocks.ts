// Memory for long answers. A new buffer for each TLS record would make V8 collect the whole heap again and again.

const blockBytes = 64 * 1024;
/** A block with less than this is not given out, since a client that reads slowly could then hold many blocks. */
const leastBytes = 4 * 1024;
const mostFree = 64;
const blocks = new WeakMap<ArrayBufferLike, Buffer>();
const free: Buffer[] = [];

function takeBlock(): Buffer {
  const block = free.pop() ?? Buffer.allocUnsafeSlow(blockBytes);
  blocks.set(block.buffer, block);
  return block;
}

/** Lets others use the memory of these chunks. Nothing may read them afterwards. */
export function recycle(chunks: Buffer[]): void {
  for (const { buffer } of chunks) {
    const block = blocks.get(buffer);
    if (block && blocks.delete(buffer) && free.length < mostFree) free.push(block);
  }
}

/** Copies pieces into blocks, one behind the other. */
export class Packer {
  #block: Buffer | undefined;
  #filled = 0;

  /** Each block that becomes full is added to `chunks`. */
  pack(piece: Buffer, chunks: Buffer[]): void {
    for (let at = 0; at < piece.length; ) {
      this.#block ??= takeBlock();
      const copied = piece.copy(this.#block, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#filled === blockBytes) this.flush(chunks);
    }
  }

  /** Adds to `chunks` what has not filled a block. */
  flush(chunks: Buffer[]): void {
    if (!this.#block) return;
    const chunk = this.#block.subarray(0, this.#filled);
    [this.#block, this.#filled] = [undefined, 0];
    chunks.push(chunk.length < leastBytes ? Buffer.from(chunk) : chunk);
    if (chunk.length < leastBytes) recycle([chunk]);
  }
}
