// The keys that sign and verify service-account tokens.
import { createHash, createPublicKey, generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';

export async function newServiceAccountKey(): Promise<string> {
  // RSA, because some of those who verify service account tokens know nothing else.
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  return privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
}

/** The `kid` in the tokens that a key signs. It takes a private key, a public key or a certificate. */
export function keyIdOf(pem: string): string {
  const der = createPublicKey(pem).export({ type: 'spki', format: 'der' });
  return createHash('sha256').update(der).digest('base64url');
}

/** Undefined for a token from before Kubernetes named the key, and for anything that is no token. */
export function keyIdIn(token: string): string | undefined {
  try {
    return JSON.parse(Buffer.from(token.split('.')[0] ?? '', 'base64url').toString()).kid || undefined;
  } catch {
    return undefined;
  }
}
