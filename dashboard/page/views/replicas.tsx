import type { VNode } from 'preact';
import { describeQuorum, dueAmong, replicaCells, replicaColumns } from '../../../shared/client/replicas.ts';
import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { Table } from '../parts.tsx';
import { Prose } from '../words.tsx';

/** How many replicas serve. A replica whose host is silent counts neither way. */
export function countReplicas(cluster: ClusterStatus): string {
  const standing = standingOf(cluster);
  if (standing === 'unknown') return 'unknown';
  const due = cluster.replicas ? dueAmong(cluster.replicas) : [{ ready: standing !== 'notReady' }];
  const unknown = due.filter(({ ready }) => ready === undefined).length;
  const serving = `${due.filter(({ ready }) => ready).length} of ${due.length}`;
  return unknown > 0 ? `${serving}, ${unknown} unknown` : serving;
}

/** Each host's replica, and etcd's quorum. A cluster with one host has neither. */
export function Replicas({ cluster: { replicas, quorum } }: { cluster: ClusterStatus }): VNode | null {
  if (!replicas) return null;
  const rows = replicas.map((each) => ({
    key: each.host,
    cells: replicaCells(each).map((text, at) => text && <Prose key={replicaColumns[at]} text={text} />),
  }));
  return (
    <>
      <h2>Replicas</h2>
      {quorum && <p class={quorum.spare > 0 ? 'quiet' : 'problem'}>{describeQuorum(quorum)}.</p>}
      <Table label="Replicas" columns={replicaColumns} rows={rows} />
    </>
  );
}
