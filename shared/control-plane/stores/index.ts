import type { ClusterSpec } from '../../contract/cluster.ts';
import { etcd } from './etcd.ts';
import { kine } from './kine.ts';
import type { Store } from './store.ts';

const stores: Record<ClusterSpec['store']['kind'], Store> = { kine, etcd };

export function storeOf(spec: ClusterSpec): Store {
  return stores[spec.store.kind];
}
