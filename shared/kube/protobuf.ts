// As much of protobuf as it takes to find a field in Kubernetes's metadata or in etcd's headers.

const [numeric, sized] = [0, 2];

/** These messages have only numbers and sized fields. Each begins with a varint, which is the number or the size. */
function find(message: Buffer, wantedTag: number): { number: number; at: number } | undefined {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
      byte = message[at++] ?? 0;
      value += (byte % 128) * weight;
    }
    return value;
  };
  while (at < message.length) {
    const [tag, number] = [varint(), varint()];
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

/** A message whose only field is its first, of fewer than 128 bytes. */
export function messageWith(first: Buffer): Buffer {
  return Buffer.concat([Buffer.from([8 + sized, first.length]), first]);
}
