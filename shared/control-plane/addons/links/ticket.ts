import { base32nopad } from '@scure/base';

// A ticket is `endpoint` and, in base 32: a version byte, the public key, and a list of addresses.
// Numbers in it take seven bits to a byte, the lowest first.
const prefix = 'endpoint';
const headerBytes = 1 + 32;
const longestNumber = 5;
const kinds = { relay: 0, ip: 1 };
const families = { v4: 0, v6: 1 };

export interface Ticket {
  header: Buffer;
  /** The addresses as they are encoded. */
  addresses: Buffer[];
}

function numberBytes(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...numberBytes(Math.floor(value / 128))];
}

export function parseTicket(text: string): Ticket {
  const bytes = Buffer.from(base32nopad.decode(text.slice(prefix.length).toUpperCase()));
  let at = headerBytes;
  const number = (bytesLeft = longestNumber): number => {
    const byte = bytes[at++];
    if (byte === undefined || bytesLeft === 0) throw new RangeError('it is cut short or damaged');
    return byte < 128 ? byte : byte - 128 + 128 * number(bytesLeft - 1);
  };
  const addresses: Buffer[] = [];
  for (let left = number(); left > 0; left--) {
    const start = at;
    const kind = number();
    if (kind !== kinds.relay && kind !== kinds.ip) throw new RangeError(`it has an address of kind ${kind}`);
    const length = kind === kinds.relay ? number() : number() === families.v4 ? 4 : 16;
    at += length;
    if (kind === kinds.ip) number();
    addresses.push(bytes.subarray(start, at));
  }
  if (!text.startsWith(prefix) || bytes[0] !== 0 || at !== bytes.length)
    throw new RangeError('it is not an endpoint ticket');
  return { header: bytes.subarray(0, headerBytes), addresses };
}

/**
 * The listener's ticket with each IPv4 address at all of `ports`, so that it finds whichever slot
 * listens. IPv6 addresses are left out, since their port is new at each start.
 */
export function ticketForPorts(text: string, ports: number[], extraAddresses: string[]): string {
  const { header, addresses } = parseTicket(text);
  const own = addresses
    .filter(([kind, family]) => kind === kinds.ip && family === families.v4)
    .map((each) => each.subarray(2, 6).join('.'));
  const direct = [...new Set([...own, ...extraAddresses])].flatMap((address) =>
    ports.map((port) =>
      Buffer.from([kinds.ip, families.v4, ...address.split('.').map(Number), ...numberBytes(port)]),
    ),
  );
  const all = [...addresses.filter(([kind]) => kind === kinds.relay), ...direct];
  return (
    prefix +
    base32nopad.encode(Buffer.concat([header, Buffer.from(numberBytes(all.length)), ...all])).toLowerCase()
  );
}

export function sameKey(one: string, other: string): boolean {
  return parseTicket(one).header.equals(parseTicket(other).header);
}
