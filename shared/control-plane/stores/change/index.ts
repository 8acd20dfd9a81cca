import type { ClusterSpec } from '../../../contract/cluster.ts';
import { copy } from './copy.ts';
import { newMember } from './new-member.ts';
import type { Transfer } from './transfer.ts';

export { checkNextStore } from './check.ts';
export { markAsLeft } from './users-database.ts';

export function transferBetween(one: ClusterSpec['store'], other: ClusterSpec['store']): Transfer {
  return one.kind === 'etcd' && other.kind === 'etcd' ? newMember : copy;
}
