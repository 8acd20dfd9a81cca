import { hostname } from 'node:os';
import { type Api, isStatus, using } from '../../kube/api.ts';
import { paths, readLease } from '../../kube/objects.ts';
import { messageOf } from '../../system/errors.ts';
import { timestamp } from '../../system/time.ts';
import type { Slot } from './slot.ts';
import { stopMember } from './stop.ts';

export function isOurs(holder: string | undefined): boolean {
  return holder?.toLowerCase().startsWith(`${hostname().toLowerCase()}_`) ?? false;
}

/** Frees a lease by compare-and-set, if its holder is known to be dead. */
export async function clearLease(
  api: Api,
  name: string,
  isDead: (holder: string) => boolean,
  signal?: AbortSignal,
): Promise<void> {
  // The dead holder's last renewal may land between the read and the write.
  for (let tries = 1; ; tries++) {
    const lease = await readLease(api, name, signal);
    if (!lease || !isDead(lease.spec?.holderIdentity ?? '')) return;
    try {
      await api.json(`${paths.leases}/${name}`, {
        method: 'PUT',
        body: { ...lease, spec: { ...lease.spec, holderIdentity: '' } },
        signal,
      });
      return;
    } catch (error) {
      if (!isStatus(error, 409) || tries === 3) throw error;
    }
  }
}

/**
 * Makes way for a lease's next holder: stops the other slot's member that has it, confirms that it is dead,
 * and only then clears the lease, so that the first attempt to acquire it succeeds.
 */
export function vacateLease(slot: Slot, lease: string, signal: AbortSignal): Promise<void> {
  const { cluster, host } = slot;
  return using(slot.api(), async (api) => {
    for (const holder of slot.record.members.filter(
      (each) => each.lease === lease && each.slot !== slot.name,
    )) {
      // The connection is made while the old holder still works.
      await readLease(api, lease, signal).catch(() => {});
      signal.throwIfAborted();
      const signalledAt = timestamp();
      await stopMember(cluster, holder, {
        also({ roll }) {
          if (roll?.to === slot.name) roll.holdersStoppedAt[lease] ??= signalledAt;
        },
      });
    }
    await clearLease(api, lease, isOurs, signal).catch((error) =>
      host.log.warn({ cluster: cluster.name, lease }, `the lease is left to expire: ${messageOf(error)}`),
    );
  });
}
