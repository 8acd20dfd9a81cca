// A cluster's replicas, in the words that the terminal and the dashboard share.
import type { ClusterStatus, QuorumStatus, ReplicaStatus } from '../contract/status.ts';

/** The hosts that run more than a front. */
export const hostsOf = ({ host, replicas }: ClusterStatus): string[] =>
  replicas?.filter(({ state }) => state !== 'former').map((each) => each.host) ?? [host];

/** The replicas that ought to serve. One that is joining or leaving is not missed. */
export const dueAmong = (replicas: ReplicaStatus[]): ReplicaStatus[] =>
  replicas.filter(({ state }) => state === 'serving' || state === 'behind');

/** Whether the cluster serves, but not with all that it has. */
export const isDegraded = ({ ready, replicas = [], quorum }: ClusterStatus): boolean =>
  ready && (dueAmong(replicas).some((each) => !each.ready) || (quorum?.up ?? 0) < (quorum?.voters ?? 0));

export function describeQuorum({ voters, up, spare }: QuorumStatus): string {
  const outlook = spare < 0 ? 'the quorum is lost' : `${spare > 0 ? spare : 'no'} more may fail`;
  return `${up} of etcd's ${voters} voters ${up === 1 ? 'is' : 'are'} up, and ${outlook}`;
}

export const replicaColumns = ['Replica', 'Address', 'State', 'Version', 'Etcd', 'Controllers', 'Ready'];

function readiness({ ready, message }: ReplicaStatus): string {
  const word = ready === undefined ? 'unknown' : ready ? 'yes' : 'no';
  return ready || !message ? word : `${word}: ${message}`;
}

export function replicaCells(replica: ReplicaStatus): (string | undefined)[] {
  const { host, address, state, ready, version, etcd, leadsControllers } = replica;
  const controllers = leadsControllers ? 'leading' : ready ? 'standby' : undefined;
  return [host, address, state, version, etcd, controllers, readiness(replica)];
}
