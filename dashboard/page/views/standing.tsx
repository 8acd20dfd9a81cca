// How one cluster stands, in the pieces that the list and the cluster's own page share.
import type { VNode } from 'preact';
import { isDegraded } from '../../../shared/client/replicas.ts';
import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { Ago, Badge, type Tone } from '../parts.tsx';

const standings: Record<ReturnType<typeof standingOf>, { text: string; tone: Tone }> = {
  ready: { text: 'Ready', tone: 'good' },
  switching: { text: 'Serving', tone: 'good' },
  unknown: { text: 'Unknown', tone: 'warn' },
  notReady: { text: 'Not Ready', tone: 'bad' },
};

export function Conditions({ cluster }: { cluster: ClusterStatus }): VNode {
  const others = cluster.conditions.filter(({ type, status }) => type !== 'Ready' && status === 'True');
  return (
    <span class="badges">
      <Badge {...standings[standingOf(cluster)]} />
      {isDegraded(cluster) && <Badge text="Degraded" tone="warn" />}
      {others.map(({ type }) => (
        <Badge key={type} text={type} tone={type === 'Rolling' ? 'busy' : 'warn'} />
      ))}
    </span>
  );
}

export const versionOf = ({ version = 'unknown', emulates }: ClusterStatus): string =>
  emulates ? `${version}, emulating ${emulates}` : version;

/** What to say of a fact that the status lacks. */
export const absenceIn = (cluster: ClusterStatus): string =>
  standingOf(cluster) === 'unknown' ? 'unknown' : 'none';

export function LastBackup({ cluster, now }: { cluster: ClusterStatus; now: number }): VNode {
  const at = cluster.backups?.lastAt;
  return at ? <Ago at={at} now={now} /> : <span>{absenceIn(cluster)}</span>;
}
