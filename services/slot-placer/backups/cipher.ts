// Backups are encrypted with age, so that its own tool can open one too.

import { createReadStream, createWriteStream, readFileSync, type Stats, statSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { ReadableStream as NodeStream } from 'node:stream/web';
import { decodeText } from '../../../shared/contract/text.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { prepareToCompute } from '../../../shared/system/heap.ts';

type Change = (input: ReadableStream<Uint8Array>) => Promise<ReadableStream<Uint8Array>>;

/** Writes `from` to a new private file, changed on its way if need be, and flushes that. */
export async function transfer(
  from: string,
  to: string,
  signal: AbortSignal,
  change?: Change,
): Promise<void> {
  const input = createReadStream(from);
  try {
    const output = change
      ? Readable.fromWeb((await change(Readable.toWeb(input) as ReadableStream)) as NodeStream)
      : input;
    await pipeline(output, createWriteStream(to, { mode: 0o600, flush: true }), { signal });
  } finally {
    input.destroy();
  }
}

export async function encryptionTo(recipients: string[]): Promise<Change> {
  prepareToCompute();
  const encrypter = new (await import('age-encryption')).Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  return (input) => encrypter.encrypt(input);
}

export async function decryptionWith(keyFile: string): Promise<Change> {
  prepareToCompute();
  const decrypter = new (await import('age-encryption')).Decrypter();
  const isSmallFile = (stats: Stats | undefined): boolean => Boolean(stats?.isFile() && stats.size < 1 << 20);
  const text = isSmallFile(statSync(keyFile, { throwIfNoEntry: false }))
    ? decodeText(readFileSync(keyFile)).text
    : '';
  const keys = text.match(/AGE-SECRET-KEY-1[A-Z0-9]{58}/g) ?? [];
  const unusable = new BatonError(
    'BadRequest',
    `keyFile: ${keyFile} on the host holds no age key, as age-keygen writes one`,
  );
  if (keys.length === 0) throw unusable;
  try {
    for (const key of keys) decrypter.addIdentity(key);
  } catch {
    // The library's own words would quote the key.
    throw unusable;
  }
  return (input) => decrypter.decrypt(input);
}
