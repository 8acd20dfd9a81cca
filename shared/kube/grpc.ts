// gRPC's framing: each message follows a byte that says whether it is compressed, and four bytes with its length.

const prefixBytes = 5;

export function framed(message: Buffer): Buffer {
  const prefix = Buffer.alloc(prefixBytes);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

export const unframed = (frame: Buffer): Buffer => frame.subarray(prefixBytes);

/** Chunks are joined only when a message is whole, since kine sends all of its history as one. */
export async function* messagesIn(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [chunks, length, needed]: [Buffer[], number, number] = [[], 0, prefixBytes];
  for await (const chunk of stream) {
    chunks.push(chunk);
    length += chunk.length;
    if (length < needed) continue;
    let rest = Buffer.concat(chunks);
    for (;;) {
      needed = prefixBytes + (rest.length < prefixBytes ? 0 : rest.readUInt32BE(1));
      if (rest.length < needed) break;
      yield rest.subarray(prefixBytes, needed);
      rest = rest.subarray(needed);
    }
    [chunks, length] = [[rest], rest.length];
  }
}
