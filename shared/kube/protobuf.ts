// As much of protobuf as it takes to find a field in Kubernetes's metadata, and to make a few of etcd's calls.

const [numeric, sized] = [0, 2];

/** The varint at `start`, and where it ends. */
function varintAt(message: Buffer, start: number): [value: number, end: number] {
  let [value, at] = [0, start];
  for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
    byte = message[at++] ?? 0;
    value += (byte % 128) * weight;
  }
  return [value, at];
}

/** These messages have only numbers and sized fields. Each begins with a varint, which is the number or the size. */
function find(message: Buffer, wantedTag: number): { number: number; at: number } | undefined {
  for (let start = 0; start < message.length; ) {
    const [tag, afterTag] = varintAt(message, start);
    const [number, at] = varintAt(message, afterTag);
    if (tag === wantedTag) return { number, at };
    if (tag % 8 !== sized && tag % 8 !== numeric) break;
    start = tag % 8 === sized ? at + number : at;
  }
  return undefined;
}

/** Every field, in order. A number's `value` is its varint, since an id of etcd's is too large for a number. */
export function fieldsIn(message: Buffer): { field: number; value: Buffer; whole: Buffer }[] {
  const fields = [];
  for (let start = 0; start < message.length; ) {
    const [tag, afterTag] = varintAt(message, start);
    const [size, at] = varintAt(message, afterTag);
    const [from, end] = tag % 8 === sized ? [at, at + size] : [afterTag, at];
    fields.push({ field: tag >> 3, value: message.subarray(from, end), whole: message.subarray(start, end) });
    start = end;
  }
  return fields;
}

/** The message with one more number, which is given as `fieldsIn` gives it. */
export function withRawNumber(message: Buffer, field: number, value: Buffer = Buffer.alloc(1)): Buffer {
  return Buffer.concat([message, Buffer.from([field * 8 + numeric]), value]);
}

/** The bytes of a sized field. */
export function fieldOf(message: Buffer | undefined, field: number): Buffer | undefined {
  const found = message && find(message, field * 8 + sized);
  return found && message.subarray(found.at, found.at + found.number);
}

export function numberOf(message: Buffer | undefined, field: number): number | undefined {
  return message && find(message, field * 8 + numeric)?.number;
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [128 + (value % 128), ...varint(Math.floor(value / 128))];
}

/** A message, from its fields by their numbers. */
export function encode(fields: Record<number, number | string | Buffer | undefined>): Buffer {
  return Buffer.concat(
    Object.entries(fields).flatMap(([field, value]) => {
      if (value === undefined) return [];
      if (typeof value === 'number') return Buffer.from([Number(field) * 8 + numeric, ...varint(value)]);
      const bytes = Buffer.from(value);
      return [Buffer.from([Number(field) * 8 + sized, ...varint(bytes.length)]), bytes];
    }),
  );
}
