import { createPrivateKey, createPublicKey, type KeyObject, randomBytes, sign } from 'node:crypto';
import { base32nopad } from '@scure/base';
import type { Authenticator } from 'nats';

/** What comes before an Ed25519 seed in PKCS #8. */
const pkcs8Header = Buffer.from('302e020100300506032b657004220420', 'hex');
/** The first byte of a user's public key, which is spelt `U`. */
const userPrefix = 20 << 3;
/** The first two bytes of a user's seed, which are spelt `SU`. */
const seedPrefix = [(18 << 3) | (userPrefix >> 5), (userPrefix & 31) << 3];

/** An nkey ends with the CRC-16/XMODEM of its bytes. */
function withChecksum(bytes: Uint8Array): Buffer {
  let crc = 0;
  for (const byte of bytes) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return Buffer.from([...bytes, crc & 0xff, crc >> 8]);
}

export function newSeed(): string {
  return base32nopad.encode(withChecksum(Buffer.from([...seedPrefix, ...randomBytes(32)])));
}

function privateKeyOf(seed: string): KeyObject {
  const bytes = base32nopad.decode(seed.trim());
  if (!seed.trim().startsWith('SU') || !withChecksum(bytes.subarray(0, 34)).equals(bytes))
    throw new Error("this is not a user's seed");
  const key = Buffer.concat([pkcs8Header, bytes.subarray(2, 34)]);
  return createPrivateKey({ key, format: 'der', type: 'pkcs8' });
}

export function publicKeyOf(seed: string): string {
  const point = createPublicKey(privateKeyOf(seed)).export({ format: 'der', type: 'spki' }).subarray(-32);
  return base32nopad.encode(withChecksum(Buffer.from([userPrefix, ...point])));
}

/**
 * Logs in with a user's seed. The library's own authenticator signs in JavaScript, which takes seconds
 * on a busy host in a service that runs without the optimising compiler.
 */
export function seedAuthenticator(seed: string, jwt?: string): Authenticator {
  const [key, nkey] = [privateKeyOf(seed), publicKeyOf(seed)];
  return (nonce) => ({ jwt, nkey, sig: nonce ? sign(null, Buffer.from(nonce), key).toString('base64') : '' });
}

/** A creds file has a JWT and then a seed, each on one line between two lines of dashes. */
export function credsAuthenticator(creds: string): Authenticator {
  const [jwt, seed = ''] = Array.from(
    creds.matchAll(/-{3,}.*-{3,}\s+(\S+)\s+-{3,}.*-{3,}/g),
    ([, text]) => text,
  );
  return seedAuthenticator(seed, jwt);
}
