const handshakeRecord = 22;
const alpnExtension = 16;
const largestHello = 32 * 1024;

/** The first handshake message, which may span records. `null` if this is not TLS. */
function firstMessage(bytes: Buffer): Buffer | null | undefined {
  const fragments: Buffer[] = [];
  let length = 0;
  for (let at = 0; at < bytes.length; ) {
    if (bytes[at] !== handshakeRecord) break;
    const end = at + 5 <= bytes.length ? at + 5 + bytes.readUInt16BE(at + 3) : Number.POSITIVE_INFINITY;
    if (end > bytes.length) break;
    fragments.push(bytes.subarray(at + 5, end));
    length += end - at - 5;
    at = end;
  }
  const message = Buffer.concat(fragments);
  if (length >= 4 && length >= 4 + message.readUIntBE(1, 3))
    return message.subarray(4, 4 + message.readUIntBE(1, 3));
  return (bytes.length > 0 && bytes[0] !== handshakeRecord) || bytes.length > largestHello ? null : undefined;
}

function protocolsIn(hello: Buffer): string[] {
  let at = 2 + 32; // the version and the random
  at += 1 + hello.readUInt8(at); // the session id
  at += 2 + hello.readUInt16BE(at); // the cipher suites
  at += 1 + hello.readUInt8(at); // the compression methods
  for (at += 2; at < hello.length; at += 4 + hello.readUInt16BE(at + 2)) {
    if (hello.readUInt16BE(at) !== alpnExtension) continue;
    const end = at + 4 + hello.readUInt16BE(at + 2);
    const protocols: string[] = [];
    for (at += 6; at < end; at += 1 + hello.readUInt8(at)) {
      protocols.push(hello.toString('latin1', at + 1, at + 1 + hello.readUInt8(at)));
    }
    return protocols;
  }
  return [];
}

/** Whether a connection's first bytes are a ClientHello that offers `h2`; undefined until that is known. */
export function offersHttp2(bytes: Buffer): boolean | undefined {
  const hello = firstMessage(bytes);
  if (hello === undefined) return undefined;
  try {
    return hello !== null && protocolsIn(hello).includes('h2');
  } catch {
    // Its lengths point outside it. The server will refuse it.
    return false;
  }
}
