import { nkeys } from 'nats';

export function newSeed(): string {
  return Buffer.from(nkeys.createUser().getSeed()).toString();
}

export function publicKeyOf(seed: string): string {
  return nkeys.fromSeed(Buffer.from(seed.trim())).getPublicKey();
}
