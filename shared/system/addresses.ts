import { networkInterfaces } from 'node:os';

/** The IPv4 addresses of the host's interfaces that are up, apart from 127.0.0.0/8. Those on loopback come last. */
export function hostAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    .toSorted((one, other) => Number(one.internal) - Number(other.internal))
    .flatMap(({ family, address }) => (family === 'IPv4' && !address.startsWith('127.') ? address : []));
}
