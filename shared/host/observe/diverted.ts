// A replica that is to run no server is in order if its front works, and its member of etcd where that must vote.

import type { ReplicaState } from '../../contract/lineup.ts';
import { lostAddress } from '../addresses.ts';
import type { Layout } from '../layout.ts';
import { type ClusterRecord, ownReplica } from '../record.ts';
import type { Installation } from './conditions.ts';
import { driftOf } from './drift.ts';
import { askFront, suspension } from './liveness.ts';

const diversions: Record<ReplicaState, string> = {
  joining: 'the replica is joining, and does not serve yet',
  serving: 'the other replicas serve while its member of etcd starts anew',
  behind: 'the replica has missed a change, and serves again when it has caught up',
  leaving: 'the replica is leaving, and the others serve',
  former: 'only the front is left, which forwards to the other replicas until a finalize',
};

export async function lookAtDiverted(layout: Layout, record: ClusterRecord): Promise<Installation> {
  const state = ownReplica(record)?.state ?? 'leaving';
  const front = await askFront(layout, record.name);
  // In the other states, the store is being started or stopped as planned.
  const stores = state === 'behind' ? record.members.filter(({ role }) => role === 'store') : [];
  const stopped = stores.flatMap(({ name, instance }) => suspension(name, instance) ?? []);
  return {
    diversion: diversions[state],
    frontBackend: front.fault ? undefined : front.backend,
    frontFault: front.fault,
    addressFault: lostAddress(record),
    drift: stopped[0] ?? (await Promise.all(stores.map(driftOf))).find(Boolean),
    unresponsive: [front.fault ?? [], stopped].flat(),
    leads: false,
    lease: { stale: false },
  };
}
