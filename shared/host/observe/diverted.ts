// A replica that is to run no server is in order if its front works, and its member of etcd where that must vote.

import type { ReplicaState } from '../../contract/lineup.ts';
import { Api, using } from '../../kube/api.ts';
import { messageOf } from '../../system/errors.ts';
import { frontEndpoint } from '../access.ts';
import { lostAddress } from '../addresses.ts';
import type { Layout } from '../layout.ts';
import { type ClusterRecord, ownReplica } from '../record.ts';
import { batonPaths } from '../terminator/protocol.ts';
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

/** Why the front has no other replica to send its requests to, if it has none. */
async function strandingOf(layout: Layout, record: ClusterRecord): Promise<string | undefined> {
  const answer = await using(new Api(frontEndpoint(layout, record)), (api) =>
    api.fetch(batonPaths.health),
  ).then(({ body }) => body.trim(), messageOf);
  return /^(ok|forwarding)\b/.test(answer)
    ? undefined
    : `the front reaches no replica that serves: ${answer}`;
}

export async function lookAtDiverted(layout: Layout, record: ClusterRecord): Promise<Installation> {
  const state = ownReplica(record)?.state ?? 'leaving';
  const front = await askFront(layout, record.name);
  // In the other states, the store is being started or stopped as planned.
  const stores = state === 'behind' ? record.members.filter(({ role }) => role === 'store') : [];
  const stopped = stores.flatMap(({ name, instance }) => suspension(name, instance) ?? []);
  // No client has been given the address of a replica that is joining.
  const stranded = front.fault || state === 'joining' ? undefined : await strandingOf(layout, record);
  return {
    diversion: diversions[state],
    frontBackend: front.fault ? undefined : front.backend,
    frontFault: front.fault,
    addressFault: lostAddress(record),
    drift: stopped[0] ?? (await Promise.all(stores.map(driftOf))).find(Boolean) ?? stranded,
    unresponsive: [front.fault ?? [], stopped].flat(),
    leads: false,
    lease: { stale: false },
  };
}
