import type { VNode } from 'preact';
import { hostsOf, isDegraded } from '../../../shared/client/replicas.ts';
import { nounFor, purgeCommand, whyStored } from '../../../shared/client/standing.ts';
import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import type { Model } from '../model.ts';
import { Badge, Commands, Expiry, Table, type Tone } from '../parts.tsx';
import { links } from '../routes.ts';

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

function Stored({ model: { stored } }: { model: Model }): VNode | null {
  if (stored.length === 0) return null;
  const rows = stored.map((each) => ({
    key: `${each.host}/${each.cluster}`,
    cells: [each.cluster, each.host, whyStored(each), <code key="purge">{purgeCommand(each)}</code>],
  }));
  return (
    <>
      <h2>Still stored</h2>
      <Table columns={['Name', 'Host', 'Why', 'To remove it']} rows={rows} />
    </>
  );
}

export function Clusters({ model }: { model: Model }): VNode {
  if (!model.clusters) return <p>Asking for the clusters…</p>;
  const all = [...model.clusters.values()].sort((a, b) => a.name.localeCompare(b.name));
  if (all.length === 0)
    return (
      <>
        <Commands
          advice={[
            {
              to: `There are no clusters${model.stored.length > 0 ? ' in service' : ''}. Create one`,
              command: 'baton apply -f FILE',
            },
          ]}
        />
        <Stored model={model} />
      </>
    );
  const rows = all.map((each) => ({
    key: each.name,
    cells: [
      <a key="name" href={links.cluster(each.name)}>
        {each.name}
      </a>,
      hostsOf(each).join(', '),
      versionOf(each),
      each.activeSlot ?? (standingOf(each) === 'unknown' ? 'unknown' : 'none'),
      <Conditions key="conditions" cluster={each} />,
      <Expiry key="expiry" at={each.certificates?.expireAt} now={model.now} />,
      each.roll ? (
        <a key="roll" href={links.roll(each.name, each.roll.id)}>
          {each.roll.phase}
        </a>
      ) : (
        'none'
      ),
    ],
  }));
  return (
    <>
      <p class="quiet">
        {all.filter(({ ready }) => ready).length} of {all.length} Ready,{' '}
        {all.filter(({ roll }) => roll && nounFor(roll.phase) === 'roll').length} in a roll
      </p>
      <Table
        columns={['Cluster', 'Host', 'Version', 'Slot', 'Conditions', 'Certificates', 'Operation']}
        rows={rows}
      />
      <Stored model={model} />
    </>
  );
}
