import type { VNode } from 'preact';
import { describeQuorum, replicaCells, replicaColumns } from '../../../shared/client/replicas.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { Table } from '../parts.tsx';

/** Each host's replica, and etcd's quorum. A cluster with one host has neither. */
export function Replicas({ cluster: { replicas, quorum } }: { cluster: ClusterStatus }): VNode | null {
  if (!replicas) return null;
  const rows = replicas.map((each) => ({ key: each.host, cells: replicaCells(each) }));
  return (
    <>
      <h2>Replicas</h2>
      {quorum && <p class={quorum.spare > 0 ? 'quiet' : 'problem'}>{describeQuorum(quorum)}.</p>}
      <Table columns={replicaColumns} rows={rows} />
    </>
  );
}
