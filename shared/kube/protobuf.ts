// As much of protobuf as it takes to find a field in Kubernetes's metadata, and to make a few of etcd's calls.

const [numeric, sized] = [0, 2];

/** These messages have only numbers and sized fields. Each begins with a varint, which is the number or the size. */
function find(message: Buffer, wantedTag: number): { number: number; at: number } | undefined {
  let at = 0;
  const next = (): number => {
    let value = 0;
    for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
      byte = message[at++] ?? 0;
      value += (byte % 128) * weight;
    }
    return value;
  };
  while (at < message.length) {
    const [tag, number] = [next(), next()];
    if (tag === wantedTag) return { number, at };
    if (tag % 8 === sized) at += number;
    else if (tag % 8 !== numeric) break;
  }
  return undefined;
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
