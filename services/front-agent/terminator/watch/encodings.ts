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

const json: Encoding = {
  lengthOf: (data) => data.indexOf('\n') + 1 || undefined,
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

/** Whole events only: what has come of another when the source ends is dropped. */
export async function* eventsOf(
  source: AsyncIterable<Buffer>,
  { lengthOf }: Pick<Encoding, 'lengthOf'>,
  largest = largestEvent,
): AsyncGenerator<Buffer> {
  let data: Buffer = Buffer.alloc(0);
  for await (const chunk of source) {
    data = data.length > 0 ? Buffer.concat([data, chunk]) : chunk;
    for (let length = lengthOf(data); length && length <= data.length; length = lengthOf(data)) {
      yield data.subarray(0, length);
      data = data.subarray(length);
    }
    if (data.length > largest) throw new Error('an event has no end');
  }
}
