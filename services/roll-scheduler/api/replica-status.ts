// One status for a cluster, from what each of its hosts says.

import { describeQuorum, dueAmong, isDegraded } from '../../../shared/client/replicas.ts';
import { quorumOf } from '../../../shared/contract/lineup.ts';
import type { ClusterStatus, QuorumStatus, ReplicaStatus } from '../../../shared/contract/status.ts';

/** A replica of the lineup, and its host's answer. A host that is silent has given one without `replicas`. */
export interface Sighting {
  replica: Pick<ReplicaStatus, 'host' | 'address' | 'state'>;
  status: ClusterStatus;
}

const entryIn = ({ replicas }: ClusterStatus, host: string): ReplicaStatus | undefined =>
  replicas?.find((each) => each.host === host);

const isInQuorum = (entry: ReplicaStatus | undefined): boolean =>
  entry?.etcd === 'leader' || entry?.etcd === 'follower';

/** The lineup outranks what a host says of its own state, since that host may not have heard of a change. */
function replicaFrom({ replica, status }: Sighting, witness: ClusterStatus | undefined): ReplicaStatus {
  const { host, address, state } = replica;
  const own = entryIn(status, host);
  const { votes, etcd } = (witness && entryIn(witness, host)) ?? {};
  return {
    message: status.message,
    etcd,
    ...own,
    host,
    address,
    state,
    ready: own?.ready && state === 'serving',
    votes,
  };
}

function quorumAmong(replicas: ReplicaStatus[]): QuorumStatus | undefined {
  const voters = replicas.filter(({ votes }) => votes);
  if (voters.length === 0) return undefined;
  const needed = quorumOf(voters.length);
  const inQuorum = voters.filter(isInQuorum).length;
  // A leader proves a quorum, even if the other voters' hosts are silent.
  const up =
    inQuorum > 0
      ? Math.max(inQuorum, needed)
      : Math.min(voters.filter(({ etcd }) => etcd === 'leaderless').length, needed - 1);
  return { voters: voters.length, up, spare: up - needed };
}

function messageOf(status: ClusterStatus): string {
  const { ready, message, replicas = [], quorum } = status;
  if (!ready) return quorum && quorum.spare < 0 ? describeQuorum(quorum) : message;
  const due = dueAmong(replicas);
  if (!isDegraded(status)) return due.length > 1 ? `${due.length} replicas serve` : message;
  const serving = `degraded: ${due.filter((each) => each.ready).length} of ${due.length} replicas serve`;
  return quorum ? `${serving}; ${describeQuorum(quorum)}` : serving;
}

/** The cluster is ready if any replica serves. Its slots, members and conditions are those of the first that does. */
export function combine(sightings: [Sighting, ...Sighting[]]): ClusterStatus {
  // After a finalize or a rebuild, a host may know before the index does that it is the only one.
  const alone = sightings.find(({ status }) => status.ready && !status.replicas);
  if (alone) return alone.status;
  const own = ({ replica, status }: Sighting): ReplicaStatus | undefined => entryIn(status, replica.host);
  const full = sightings.filter(({ replica }) => replica.state !== 'former');
  const witness = full.find((each) => isInQuorum(own(each))) ?? full.find(own);
  const replicas = sightings.map((each) => replicaFrom(each, witness?.status));
  const serving = sightings.filter(({ replica }) => replica.state === 'serving');
  const shown =
    sightings.find((_, at) => replicas[at]?.ready) ?? serving.find(own) ?? serving[0] ?? sightings[0];
  const lastAt = sightings
    .flatMap(({ status }) => status.backups?.lastAt ?? [])
    .sort()
    .at(-1);
  const combined = {
    ...shown.status,
    ready: replicas.some(({ ready }) => ready),
    backups: lastAt ? { ...shown.status.backups, lastAt } : shown.status.backups,
    addonProblems: serving.flatMap(({ replica, status }) =>
      (status.addonProblems ?? []).map((problem) => `on host ${replica.host}, ${problem}`),
    ),
    replicas,
    quorum: quorumAmong(replicas),
  };
  return { ...combined, message: messageOf(combined) };
}
