// What a cluster's store is called, and where Baton's own stores keep their data.
// A change of store makes a new directory beside the old, on the same volume.

import type { ClusterSpec } from '../../contract/cluster.ts';
import { endpointsOf } from '../../contract/cluster-store.ts';
import { timestamp } from '../../system/time.ts';
import type { ClusterRecord, Programs } from './schema.ts';

const firstDirs: Record<string, string> = { postgres: 'postgres/data' };

/** The directory of a member that keeps data, within the cluster's. */
export function storeDirOf({ storeDirs }: Pick<ClusterRecord, 'storeDirs'>, member: string): string {
  return storeDirs?.[member] ?? firstDirs[member] ?? member;
}

export const newStoreDir = (member: string): string => `${member}/data-${timestamp().replace(/[-:]/g, '')}`;

/** A store in words, such as `etcd v3.6.18` or `Postgres 18.1`. */
export function storeTitle({ store }: ClusterSpec, programs: Programs): string {
  const { kind, dsnFile, external } = store;
  if (external) return `the etcd at ${endpointsOf(store).join(', ')}`;
  if (dsnFile) return `the Postgres in ${dsnFile}`;
  return kind === 'etcd'
    ? `etcd ${programs.etcd?.version}`
    : `Postgres ${programs.postgres?.version.replace(/^v|\.0$/g, '')}`;
}
