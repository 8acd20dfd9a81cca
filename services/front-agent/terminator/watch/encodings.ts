// As much of a watch's encodings as it takes to find each event's end, type and version.
import { fieldOf } from '../../../../shared/kube/protobuf.ts';
import { endOfItem, stringIn } from './cbor.ts';

export interface Reader {
  typeOf(event: Buffer): string | undefined;
  versionOf(event: Buffer): string | undefined;
}

export interface Encoding extends Reader {
  /** The length of the event that `data` begins with, if that can be told. */
  lengthOf(data: Buffer): number | undefined;
}

const lineFeed = 10;

const json: Encoding = {
  lengthOf: (data) => data.indexOf(lineFeed) + 1 || undefined,
  typeOf: (event) => /^\{"type":"(\w+)"/.exec(event.toString('latin1', 0, 24))?.[1],
  versionOf(event) {
    try {
      return JSON.parse(event.toString()).object.metadata.resourceVersion;
    } catch {
      return undefined;
    }
  },
};

const lengthBytes = 4;
const magicBytes = 4;

const bareProtobuf: Reader = {
  typeOf: (event) => fieldOf(event, 1)?.toString(),
  versionOf(event) {
    const envelope = fieldOf(fieldOf(event, 2), 1)?.subarray(magicBytes);
    const metadata = fieldOf(fieldOf(envelope, 2), 1);
    return fieldOf(metadata, 6)?.toString();
  },
};

const protobuf: Encoding = {
  lengthOf: (data) => (data.length < lengthBytes ? undefined : lengthBytes + data.readUInt32BE()),
  typeOf: (event) => bareProtobuf.typeOf(event.subarray(lengthBytes)),
  versionOf: (event) => bareProtobuf.versionOf(event.subarray(lengthBytes)),
};

const cbor: Encoding = {
  lengthOf: (data) => endOfItem(data),
  typeOf: (event) => stringIn(event, 'type'),
  versionOf: (event) => stringIn(event, 'object', 'metadata', 'resourceVersion'),
};

export function encodingOf(contentType = ''): Encoding | undefined {
  if (contentType.startsWith('application/json')) return json;
  if (contentType.startsWith('application/cbor')) return cbor;
  return contentType.startsWith('application/vnd.kubernetes.protobuf') ? protobuf : undefined;
}

export const isJson = (event: Buffer): boolean => event[0] === '{'.charCodeAt(0);

/** The first byte of the tag with which Kubernetes begins all its CBOR. */
const cborMark = 0xd9;
const readerFor = (event: Buffer): Reader =>
  isJson(event) ? json : event[0] === cborMark ? cbor : bareProtobuf;

/** For a WebSocket's messages, which come with no content type. */
export const anyMessage: Reader = {
  typeOf: (event) => readerFor(event).typeOf(event),
  versionOf: (event) => readerFor(event).versionOf(event),
};

/** Several times what a store takes for one object. */
const largestEvent = 32 * 1024 * 1024;

const nothing = Buffer.alloc(0);

/** Finds whole events in bytes, however those are cut. */
export class Splitter {
  readonly #lengthOf: Encoding['lengthOf'];
  readonly #largest: number;
  #data: Buffer = nothing;

  constructor({ lengthOf }: Pick<Encoding, 'lengthOf'>, largest = largestEvent) {
    this.#lengthOf = lengthOf;
    this.#largest = largest;
  }

  /** Returns whether there were any chunks. */
  add(chunks: Buffer[]): boolean {
    const [first] = chunks;
    if (!first) return false;
    this.#data =
      this.#data === nothing && chunks.length === 1 ? first : Buffer.concat([this.#data, ...chunks]);
    return true;
  }

  /** The next event, if all of it has come. */
  next(): Buffer | undefined {
    const data = this.#data;
    if (data === nothing) return undefined;
    const length = this.#lengthOf(data);
    if (!length || length > data.length) {
      if (data.length > this.#largest) throw new Error('an event has no end');
      return undefined;
    }
    const isLast = length === data.length;
    this.#data = isLast ? nothing : data.subarray(length);
    return isLast ? data : data.subarray(0, length);
  }
}
