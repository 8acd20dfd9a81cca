import type { Claim } from '../../../shared/control-plane/stores/belonging.ts';
import { namespacesPrefix } from '../../../shared/control-plane/stores/contents.ts';
import { BatonError } from '../../../shared/system/errors.ts';

/** Reads the bytes to their end, and returns those of the texts that occur in them. */
export async function textsIn(bytes: AsyncIterable<Uint8Array>, texts: string[]): Promise<Set<string>> {
  const found = new Set<string>();
  const overlap = Math.max(1, ...texts.map(({ length }) => length));
  let window = Buffer.alloc(0);
  for await (const chunk of bytes) {
    window = Buffer.concat([window.subarray(-overlap), chunk]);
    for (const text of texts) if (!found.has(text) && window.includes(text)) found.add(text);
  }
  return found;
}

/** Refuses a dump that cannot be read to its end, or that does not hold this cluster. */
export async function requireContent(dump: AsyncIterable<Uint8Array>, claim: Claim): Promise<void> {
  // Postgres writes values in hexadecimal.
  const marks = [claim.id, Buffer.from(claim.id).toString('hex')];
  const found = await textsIn(dump, [namespacesPrefix, ...marks]);
  if (claim.keepsNamespaces && !found.has(namespacesPrefix))
    throw new BatonError('WrongStore', 'the dump holds no objects');
  if (claim.wasMarked && !marks.some((mark) => found.has(mark)))
    throw new BatonError('WrongStore', `the dump does not have this cluster's id, ${claim.id}`);
}
