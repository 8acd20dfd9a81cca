// The real thing, with less parsing, which would take a third of a run.
import { readIfPresent } from '../../../shared/system/files.ts';
import { decodeStored as decode, encodeStored as encode } from '../../../shared/system/stored.ts';
import { here, world } from '../world/kernel.ts';

export * from '../../../shared/system/stored.ts';

export function encodeStored(data, migrations) {
  const text = encode(data, migrations);
  world.lastEncoded = { text: `${text}\n`, value: data };
  return text;
}

/** What is read again and again from NATS or from the store is parsed once for each content. */
export function decodeStored(text, where, parse, migrations) {
  world.decoded ??= new Map();
  if (world.decoded.get(where)?.text !== text)
    world.decoded.set(where, { text, value: decode(text, where, parse, migrations) });
  return structuredClone(world.decoded.get(where).value);
}

/** A file is parsed once for each content. Except in every tenth seed, a record's is not parsed at all. */
export function readStored(path, parse, migrations) {
  const text = readIfPresent(path);
  if (text === undefined) return undefined;
  const file = here().disk.find(path);
  if (file.read?.text !== text) {
    const known = world.seed % 10 !== 0 && file.written?.text === text;
    file.read = known ? file.written : { text, value: decode(text, path, parse, migrations) };
  }
  return file.read.value;
}
