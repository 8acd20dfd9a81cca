// Put in place of what replicas do with plain sockets, and of the encryption of what they send each other.
import { systemError } from '../world/disk.ts';
import { current, here, later, pass, world } from '../world/kernel.ts';

export * from '../../../services/slot-placer/replicas/peers.ts';

export async function unreachableAmong(seats) {
  const unreached = seats.flatMap(({ address, port, peerPort }) =>
    [port, peerPort]
      .filter((each) => !here().hostAt(address)?.listeners.has(each))
      .map((each) => `${address}:${each} (no answer)`),
  );
  await pass(unreached.length > 0 ? 3000 : world.random.between(0, 3));
  return unreached;
}

export function closeBeacons() {
  for (const port of current.beacons?.splice(0) ?? []) here().unlisten(port, current);
}

export async function openBeacons(_, ports) {
  closeBeacons();
  const open = [];
  current.beacons = open;
  later(30_000, current, () => current.beacons === open && closeBeacons());
  for (const port of ports) {
    if (!here().listen(port, current)) throw systemError('EADDRINUSE', port);
    open.push(port);
  }
}

export const publicKeyOf = async () => `key-of-${here().name}`;
export const seal = async (text, key) => `${key} ${text}`;

export async function unseal(_, sealed) {
  const key = await publicKeyOf();
  if (!sealed.startsWith(`${key} `)) throw new Error('the parcel is for another host');
  return sealed.slice(key.length + 1);
}
