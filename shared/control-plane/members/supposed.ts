import type { ClusterRecord, MemberRecord } from '../../host/record.ts';
import type { ClusterHandle } from '../cluster.ts';

/** A cluster whose readers see the record as `suppose` gives it. Its changes still go to the real record. */
export function asIf(
  cluster: ClusterHandle,
  suppose: (record: ClusterRecord) => ClusterRecord,
): ClusterHandle {
  const { host, name, memberTurns } = cluster;
  return {
    host,
    name,
    memberTurns,
    get record(): ClusterRecord {
      return suppose(cluster.record);
    },
    get roll(): ClusterHandle['roll'] {
      return cluster.roll;
    },
    update: (change) => cluster.update(change),
    updateRoll: (change) => cluster.updateRoll(change),
    isRunning: (member): member is MemberRecord => cluster.isRunning(member),
    isServing: (member) => cluster.isServing(member),
  };
}
