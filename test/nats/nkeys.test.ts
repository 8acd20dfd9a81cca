import { nkeyAuthenticator, nkeys, credsAuthenticator as theirCreds } from 'nats';
import { expect, it } from 'vitest';
import { credsAuthenticator, newSeed, publicKeyOf, seedAuthenticator } from '../../shared/bus/nkeys.ts';
import { operatorMode } from '../support/nats.ts';

it("a seed gives the key and the signature that NATS's own library gives", () => {
  for (const seed of Array.from({ length: 5 }, newSeed)) {
    expect(seedAuthenticator(`${seed}\r\n`)('nonce')).toEqual(nkeyAuthenticator(Buffer.from(seed))('nonce'));
    expect(publicKeyOf(seed)).toBe(nkeys.fromSeed(Buffer.from(seed)).getPublicKey());
  }
});

it('so does a creds file, also with the notice that nsc writes and with other line ends', () => {
  const { creds } = operatorMode();
  const wanted = theirCreds(Buffer.from(creds))('nonce');
  const noted = creds.replace('\n\n', '\n\n***** IMPORTANT *****\nNKEYs are sensitive.\n\n');
  for (const text of [creds, noted, noted.replaceAll('\n', '\r\n')])
    expect(credsAuthenticator(text)('nonce')).toEqual(wanted);
});

it.each([
  ['nothing', () => ''],
  ['a seed with a typing error', (seed) => seed.slice(0, 9) + (seed[9] === 'A' ? 'B' : 'A') + seed.slice(10)],
  ['a public key', publicKeyOf],
  ["an account's seed", () => Buffer.from(nkeys.createAccount().getSeed()).toString()],
])('%s is refused', (_, spoil) => {
  expect(() => seedAuthenticator(spoil(newSeed()))).toThrow();
});
