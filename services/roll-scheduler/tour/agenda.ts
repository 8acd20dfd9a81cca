// The stages with which a tour begins.
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { hasOwnEtcd, policyOf } from '../../../shared/contract/cluster.ts';
import { frontFor } from '../../../shared/contract/front.ts';
import type { Operation } from '../../../shared/contract/operation.ts';
import { tieToOneHost } from '../../../shared/contract/several-hosts.ts';
import type { Placed } from '../operations/changes.ts';
import { changesBetween, hostsOf, isPolicy, needsSlot } from '../operations/changes.ts';
import { forAnyHost } from './seats.ts';
import type { Stage } from './state.ts';

/** For an operation that names no file. */
export function agendaFor(operation: Operation): Stage[] {
  switch (operation.kind) {
    case 'create':
      return [{ kind: 'start' }];
    case 'delete':
      return [{ kind: 'stop' }];
    case 'rebuild':
      return [{ kind: 'rebuild', host: operation.from }];
    case 'catchUp':
    case 'restore':
      return [{ kind: operation.kind }];
    case 'finalize':
      return [{ kind: 'release' }, { kind: 'change' }];
    default:
      return [{ kind: 'change' }];
  }
}

/** The spec under which a cluster on Baton's own Postgres can have a second replica, for the time of a move. */
export function onEtcd(serving: ClusterSpec): ClusterSpec {
  return { ...forAnyHost(serving), store: { kind: 'etcd' }, storeQuota: '8Gi' };
}

/** Whether the cluster is on Baton's own Postgres both before and after a change of hosts. */
export const movesThroughEtcd = (serving: ClusterSpec, file: ClusterSpec): boolean =>
  tieToOneHost(serving)?.[0] === 'store' && tieToOneHost(asServed(file, serving)) !== undefined;

export const asServed = (file: ClusterSpec, serving: ClusterSpec): ClusterSpec => ({
  ...file,
  front: frontFor(file, serving),
});

/** Whether the hosts change before the rest of a file does. A cluster that grows from one host rolls while that is cheap. */
export function changesHostsFirst(serving: ClusterSpec, present: string[], wanted: string[]): boolean {
  return !tieToOneHost(serving) && (present.length > 1 || wanted.length === 1);
}

/** For a file that changes a cluster's hosts, or a cluster that has several. */
export function agendaForFile(serving: ClusterSpec, placed: Placed, file: ClusterSpec): Stage[] {
  const changes = changesBetween(serving, placed, file);
  const has = (...fields: string[]): boolean => changes.some(({ field }) => fields.includes(field));
  const present = hostsOf(placed);
  const hosts = { kind: 'hosts', hosts: file.hosts ?? present } as const;
  const spec = forAnyHost(file);

  if (has('hosts') && movesThroughEtcd(serving, file)) {
    const advice = `Its data is in etcd for the move: \`baton apply\` with its file takes the data back to Postgres`;
    return [
      { kind: 'change', spec: onEtcd(serving) },
      { ...hosts, advice },
      { kind: 'change', spec },
    ];
  }
  const { version } = file.store;
  const isChanged = has('storeQuota') || (has('store.version') && version !== undefined);
  const settings: Stage[] = [
    ...(hasOwnEtcd(serving) && hasOwnEtcd(file)
      ? [{ kind: 'store', version, storeQuota: file.storeQuota, isChanged } as const]
      : []),
    { kind: 'change', spec, ifMixed: !needsSlot(changes) },
    ...(changes.some(isPolicy) ? [{ kind: 'policy', policy: policyOf(file) } as const] : []),
  ];
  return changesHostsFirst(serving, present, hosts.hosts) ? [hosts, ...settings] : [...settings, hosts];
}
