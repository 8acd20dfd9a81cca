// What a cluster must be like to have a replica on another host, be it only during a move.
import type { ClusterSpec } from './cluster.ts';
import { hasOwnEtcd, stackOf } from './cluster.ts';
import { frontFor } from './front.ts';

/** The field that ties the cluster to one host, and the remedy. */
export function tieToOneHost(spec: ClusterSpec): [field: string, why: string] | undefined {
  const { distribution, store, bindAddress = '0.0.0.0' } = spec;
  const usual = ['store', 'front', 'server', 'controllerManager', 'scheduler'];
  const extra = stackOf(spec).find((part) => !usual.includes(part));
  const ties: [unknown, string, string][] = [
    [distribution !== 'kubernetes', 'distribution', 'only upstream Kubernetes can run on several hosts'],
    [
      store.kind === 'kine' && !store.dsnFile,
      'store',
      "Baton's own Postgres stays on one host, since Baton has no database failover: use `kind: etcd`, or name a Postgres of yours in store.dsnFile",
    ],
    [
      frontFor(spec) !== 'terminate',
      'front',
      'several hosts need `front: terminate`, since only that front can send a request to another replica',
    ],
    [extra, 'stack', `${extra} runs on one host only: take it out of the stack`],
    [spec.links?.length, 'links', 'a link leads to one host only: remove it'],
    [bindAddress !== '0.0.0.0', 'bindAddress', 'each host has other addresses: set it to 0.0.0.0'],
  ];
  const [, field, why] = ties.find(([found]) => found) ?? [];
  return field && why ? [field, why] : undefined;
}

/** As `conflictsIn`, for the file's `hosts`. */
export function hostConflictsIn(spec: ClusterSpec): [unknown, string, string][] {
  const { hosts = [] } = spec;
  const twice = hosts.find((host, at) => hosts.indexOf(host) !== at);
  const tie = hosts.length > 1 ? tieToOneHost(spec) : undefined;
  return [
    [spec.hosts && spec.host, 'hosts', 'host is set too: use one of them'],
    [twice, 'hosts', `${twice} is named twice`],
    [
      hosts.length === 2 && hasOwnEtcd(spec),
      'hosts',
      'etcd on two hosts stops when either of them does, so it is less safe than on one: name one host, or three',
    ],
    [tie, tie?.[0] ?? '', tie?.[1] ?? ''],
    [
      hosts.length > 1 && spec.advertiseAddress,
      'advertiseAddress',
      "each host has its own: set advertiseAddress in the host's config.yaml, and name the address of all replicas in `address`",
    ],
    [spec.store.peerPort && !hasOwnEtcd(spec), 'store.peerPort', "only Baton's own etcd takes one"],
  ];
}
