import type { ClusterSpec } from '../../contract/cluster.ts';
import type { Layout } from '../../host/layout.ts';
import { readRecord, recordedClusters, slotOf } from '../../host/record.ts';
import { BatonError } from '../../system/errors.ts';

/** Two clusters on one store would take each other's leases, and overwrite each other's endpoint and CA. */
export function refuseSharing(
  layout: Layout,
  name: string,
  field: string,
  what: string,
  isSame: (store: ClusterSpec['store']) => boolean,
): void {
  const sharesIt = (other: string): boolean => {
    try {
      return isSame(slotOf(readRecord(layout, other)).spec.store);
    } catch {
      // Another cluster's trouble is no reason to refuse this one.
      return false;
    }
  };
  const user = recordedClusters(layout).find((other) => other !== name && sharesIt(other));
  if (user)
    throw new BatonError('BadSpec', `${field}: cluster ${user} already keeps its data in that ${what}`);
}
