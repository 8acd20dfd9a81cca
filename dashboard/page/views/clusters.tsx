import type { VNode } from 'preact';
import { hostsOf } from '../../../shared/client/replicas.ts';
import { actionOf } from '../../../shared/client/standing.ts';
import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { advise } from '../advice/command.ts';
import { Commands } from '../commands.tsx';
import { concernsOf, urgencyOf } from '../concerns.ts';
import type { Model } from '../model.ts';
import { Ago, Badge, Filter, isFound, Name, Outcome, type Row, Table, type Tone, Unread } from '../parts.tsx';
import { filterOf, links, withFilter } from '../routes.ts';
import { wordsOf } from '../words.tsx';
import { countReplicas } from './replicas.tsx';
import { targetOf } from './roll.tsx';
import { Conditions, LastBackup, versionOf } from './standing.tsx';
import { Stored } from './stored.tsx';
import { minorKeyOf, supportFor, Versions } from './versions.tsx';

interface Group {
  label: string;
  tone: Tone;
  has(cluster: ClusterStatus, now: number): boolean;
}

/** By the value of the filter `show`. */
const groups: Record<string, Group> = {
  serving: {
    label: 'serving',
    tone: 'good',
    has: (each) => ['ready', 'switching'].includes(standingOf(each)),
  },
  down: { label: 'not Ready', tone: 'bad', has: (each) => standingOf(each) === 'notReady' },
  unknown: { label: 'unknown', tone: 'warn', has: (each) => standingOf(each) === 'unknown' },
  attention: { label: 'need attention', tone: 'warn', has: (each, now) => urgencyOf(each, now) > 0 },
  busy: { label: 'in an operation', tone: 'busy', has: ({ roll }) => roll !== undefined },
  unsupported: {
    label: 'out of support',
    tone: 'bad',
    has: (each, now) => supportFor(each, now).supported === false,
  },
};

function Counts({ clusters, now }: { clusters: ClusterStatus[]; now: number }): VNode {
  return (
    <ul class="counts" aria-label="Counts">
      {Object.entries(groups).map(([key, { label, tone, has }]) => {
        const count = clusters.filter((each) => has(each, now)).length;
        const isChosen = filterOf('show') === key;
        return (
          <li key={key}>
            <a href={withFilter('show', isChosen ? '' : key)} aria-current={isChosen ? 'true' : undefined}>
              <strong class={count > 0 ? tone : 'quiet'}>{count}</strong> {label}
            </a>
          </li>
        );
      })}
    </ul>
  );
}

/** The operation under way, or else the last one that has ended. */
function Operation({ model, cluster }: { model: Model; cluster: ClusterStatus }): VNode | null {
  const { name, roll, queued = [] } = cluster;
  if (roll) {
    const target = targetOf(roll);
    return (
      <>
        <a class="plain" href={links.roll(name, roll.id)}>
          <Badge text={roll.phase} />
        </a>{' '}
        {target && `to ${target}`}
        <div class="note">
          by {roll.intent?.login ?? 'unknown'}
          {queued.length > 0 && `, ${queued.length} queued`}
        </div>
      </>
    );
  }
  const last = model.reports.find((each) => each.cluster === name);
  if (!last) return model.hasReadReports ? null : <span>unknown</span>;
  return (
    <>
      <a href={links.roll(name, last.id)}>{wordsOf(actionOf(last))}</a>{' '}
      {last.outcome !== 'succeeded' && <Outcome report={last} />}
      <div class="note">
        <Ago at={last.doneAt} now={model.now} />, by {last.login ?? 'unknown'}
      </div>
    </>
  );
}

const columns = ['Cluster', 'State', 'Version', 'Replicas', 'Last backup', 'Needs attention', 'Operation'];

const labelsOf = ({ labels = {} }: ClusterStatus): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);

const concernLabels = (cluster: ClusterStatus, now: number): string[] => [
  ...new Set(concernsOf(cluster, now).map(({ label }) => label)),
];

function rowOf(model: Model, cluster: ClusterStatus): Row {
  const { name, channel } = cluster;
  const concerns = concernLabels(cluster, model.now);
  const cells = [
    <>
      <Name href={links.cluster(name)} text={name} />
      <div class="note">{labelsOf(cluster).join(' ')}</div>
    </>,
    <Conditions key="state" cluster={cluster} />,
    <>
      {versionOf(cluster)}
      {supportFor(cluster, model.now).supported === false && <div class="note bad">out of support</div>}
      {channel && <div class="note">follows {channel}</div>}
    </>,
    <>
      {countReplicas(cluster)}
      <div class="note">{hostsOf(cluster).join(', ')}</div>
    </>,
    <LastBackup key="backup" cluster={cluster} now={model.now} />,
    concerns.length > 0 ? (
      <span key="concerns" class="badges">
        {concerns.map((label) => (
          <Badge key={label} text={label} tone="warn" />
        ))}
      </span>
    ) : (
      standingOf(cluster) === 'unknown' && 'unknown'
    ),
    <Operation key="operation" model={model} cluster={cluster} />,
  ];
  return { key: name, cells };
}

function isShown(cluster: ClusterStatus, now: number): boolean {
  const { name, version } = cluster;
  return (
    (groups[filterOf('show')]?.has?.(cluster, now) ?? true) &&
    ['', minorKeyOf(cluster)].includes(filterOf('minor')) &&
    isFound([name, version, ...hostsOf(cluster), ...labelsOf(cluster), ...concernLabels(cluster, now)])
  );
}

export function Clusters({ model }: { model: Model }): VNode {
  if (!model.clusters) return <Unread model={model} what="the clusters" />;
  const { now } = model;
  const all = [...model.clusters.values()];
  if (all.length === 0) {
    const to = `There are no clusters${model.stored.length > 0 ? ' in service' : ''}. Create one`;
    return (
      <>
        <Commands advice={[advise(to, 'apply', '-f', 'FILE')]} />
        <Stored model={model} />
      </>
    );
  }
  const shown = all
    .filter((each) => isShown(each, now))
    .sort(
      (a, b) =>
        urgencyOf(b, now) - urgencyOf(a, now) || a.name.localeCompare(b.name, 'en', { numeric: true }),
    );
  return (
    <>
      <Counts clusters={all} now={now} />
      <Versions model={model} clusters={all} />
      <div class="tools">
        <h2>{shown.length < all.length ? `${shown.length} of ${all.length} clusters` : 'All clusters'}</h2>
        {shown.length < all.length && <a href={links.clusters}>Show all</a>}
        <Filter name="find" label="Find" />
      </div>
      {shown.length > 0 && (
        <Table label="Clusters" columns={columns} rows={shown.map((each) => rowOf(model, each))} />
      )}
      <Stored model={model} />
    </>
  );
}
