import { BlockList, isIP } from 'node:net';
import { quote } from '../../contract/fields.ts';
import { BatonError } from '../../system/errors.ts';

export interface Node {
  name: string;
  /** Its IP addresses and its other names. */
  addresses: string[];
  /** The address at which the API server is to reach it, if one was given. */
  ip: string | undefined;
}

const subdomain = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$/;
const longestLabelValue = 63;

const unreachable = new BlockList();
for (const range of '0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 224.0.0.0/4 ::/127 fe80::/10 ff00::/8'.split(' ')) {
  const [address = '', bits] = range.split('/');
  unreachable.addSubnet(address, Number(bits), isIP(address) === 4 ? 'ipv4' : 'ipv6');
}

function refuse(where: string, expected: string, value: string): never {
  throw new BatonError('BadRequest', `${where}: expected ${expected}, got ${quote(value)}`);
}

function parseAddress(value: string): string {
  const family = value.includes('%') ? 0 : isIP(value);
  if (family === 0) {
    const name = value.toLowerCase();
    // A name that ends in a number is a mistyped address.
    if (subdomain.test(name) && name.length <= 253 && !/(^|\.)\d+$/.test(name)) return name;
    refuse('--address', 'an IP address or a DNS name', value);
  }
  if (unreachable.check(value, family === 4 ? 'ipv4' : 'ipv6'))
    refuse('--address', 'an address that is not loopback, unspecified, link-local or multicast', value);
  // The certificate library misreads an IPv6 address with a dotted tail.
  return family === 4 ? value : new URL(`https://[${value}]`).hostname.slice(1, -1);
}

export function parseNode(name: string, given: string[] = []): Node {
  if (name.length > longestLabelValue)
    refuse('node', `at most ${longestLabelValue} characters, since a kubelet puts its name in a label`, name);
  if (!subdomain.test(name))
    refuse('node', 'a DNS subdomain (lower-case letters, digits, inner hyphens and dots)', name);
  const addresses = given.map(parseAddress);
  return { name, addresses, ip: addresses.find((address) => isIP(address)) };
}
