import type { HostStatus } from '../../../shared/contract/api.ts';
import { shortfall } from '../../../shared/contract/capacity.ts';
import type { Resources } from '../../../shared/contract/resources.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { slotBytes } from '../../../shared/system/memory.ts';

/** Why a host cannot take a new cluster or replica with these `resources`, if it cannot. */
export function obstacle(
  { up, cordoned, availableBytes = 0, capacity }: HostStatus,
  named: boolean,
  resources?: Resources,
): string | undefined {
  if (!up) return 'does not answer';
  if (cordoned) return 'is cordoned';
  const lack = capacity && shortfall(capacity, resources);
  if (lack) return lack;
  // Whoever names a host knows it better than this estimate.
  return named || availableBytes >= 2 * slotBytes
    ? undefined
    : `has ${availableBytes >> 20} MB free, and two slots need ${(2 * slotBytes) >> 20}`;
}

/** Of the hosts with room, the one with the fewest clusters, and then the most memory. */
export function pickHost(hosts: HostStatus[], wanted: string | undefined, resources?: Resources): string {
  const candidates = hosts.filter(({ name }) => name === (wanted ?? name));
  const [best] = candidates
    .filter((host) => !obstacle(host, wanted !== undefined, resources))
    .sort(
      (a, b) => a.clusters.length - b.clusters.length || (b.availableBytes ?? 0) - (a.availableBytes ?? 0),
    );
  if (best) return best.name;
  const mismatch = candidates.find(({ unreadable }) => unreadable)?.unreadable;
  if (mismatch) throw new BatonError(mismatch.code, mismatch.message);
  if (!candidates.some(({ up }) => up)) {
    throw new BatonError(
      'UnknownHost',
      `no slot-placer answers${wanted ? ` for host ${wanted}` : ''}: run \`baton up\` on the host`,
    );
  }
  throw new BatonError(
    'NoRoom',
    `no host can take it: ${candidates.map((host) => `${host.name} ${obstacle(host, wanted !== undefined, resources)}`).join('; ')}`,
  );
}
