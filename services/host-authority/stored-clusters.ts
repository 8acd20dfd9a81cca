import type { StoredCluster } from '../../shared/contract/authority.ts';
import { dnsLabel } from '../../shared/contract/fields.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { findRecord, otherReplicas, ownReplica, recordedClusters } from '../../shared/host/record.ts';
import { listIfPresent } from '../../shared/system/files.ts';

function storedClusterOf(layout: Layout, cluster: string): StoredCluster {
  const place = { cluster, path: layout.cluster(cluster) };
  try {
    const record = findRecord(layout, cluster);
    if (!record) return { ...place, state: 'unrecorded' };
    return {
      ...place,
      state: record.state === 'stopped' ? 'stopped' : 'live',
      movedTo: record.movedTo,
      isReplica: otherReplicas(record).length > 0 ? ownReplica(record) !== undefined : undefined,
    };
  } catch {
    // A cluster serves on with a damaged record, and its own status reports the damage.
    return { ...place, state: 'live' };
  }
}

/** Every cluster of which this host has a record or a directory. */
export function storedClustersOn(layout: Layout): StoredCluster[] {
  return [...new Set([...recordedClusters(layout), ...listIfPresent(layout.path('clusters'))])]
    .filter((name) => dnsLabel.safeParse(name).success)
    .sort()
    .map((name) => storedClusterOf(layout, name));
}
