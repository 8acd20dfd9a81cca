import { existsSync } from 'node:fs';
import type { Layout } from '../../../host/layout.ts';
import { BatonError } from '../../../system/errors.ts';
import { isInside } from '../../allowed.ts';

export const volumeFlag = 'default-local-storage-path';

/**
 * Where each node makes its local-path volumes. Left alone, k3s would choose a directory in the slot.
 * This is the place that a plain k3s uses, so no roll, purge or move of the cluster touches it.
 */
export const usualVolumeDir = '/var/lib/rancher/k3s/storage';

export function checkVolumeDir(layout: Layout, dir: string | undefined): void {
  const where = `args.k3s: --${volumeFlag}`;
  // k3s pastes it into a manifest, unquoted.
  if (!dir || !/^(\/[\w.@+-]+)+\/?$/.test(dir))
    throw new BatonError('BadSpec', `${where} needs an absolute path of letters, digits and . _ - + @`);
  if (isInside(dir, layout.path('clusters')))
    throw new BatonError('NotAllowed', `${where}: ${dir} is among Baton's own files, which a purge removes`);
}

/** The directories in a cluster's slots where an agent on this host has volumes. PersistentVolumes name them, so they must stay. */
export function volumesInSlots(layout: Layout, cluster: string): string[] {
  return (['a', 'b'] as const)
    .map((slot) => layout.slot(cluster, slot, 'k3s', 'storage'))
    .filter((dir) => existsSync(dir));
}
