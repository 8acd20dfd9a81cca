import type { VNode } from 'preact';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { type Support, supportOf } from '../../../shared/contract/support.ts';
import { minorOf, tryParseVersion } from '../../../shared/contract/version.ts';
import { newestIn, type VersionList, warningOf } from '../../../shared/contract/version-list.ts';
import { counted } from '../../../shared/contract/words.ts';
import type { Model } from '../model.ts';
import { Badge, Table } from '../parts.tsx';
import { filterOf, withFilter } from '../routes.ts';
import { day, daysUntil } from '../time.ts';
import { Prose } from '../words.tsx';

/** About as long as it takes to plan a new minor and to roll a fleet to it. */
const supportWarningDays = 90;

const newestFirst = (a: string, b: string): number => b.localeCompare(a, 'en', { numeric: true });

/** The minor under which a cluster is counted, such as `1.36` or `k3s/1.36`. */
export function minorKeyOf({ version = '', distribution = 'kubernetes' }: ClusterStatus): string {
  if (!tryParseVersion(version)) return 'unknown';
  return distribution === 'kubernetes' ? minorOf(version) : `${distribution}/${minorOf(version)}`;
}

/** The version of a custom server need not be one of Kubernetes. */
export function supportFor({ version = '', distribution }: ClusterStatus, now: number): Support {
  return distribution !== 'custom' && tryParseVersion(version) ? supportOf(version, now) : {};
}

export function SupportEnd({ cluster, now }: { cluster: ClusterStatus; now: number }): VNode {
  const { supported, supportedUntil: until } = supportFor(cluster, now);
  if (supported === false)
    return (
      <>
        {until && `ended ${day(until)}`} <Badge text="out of support" tone="bad" />
      </>
    );
  if (!until) return <span>unknown</span>;
  const days = daysUntil(until, now) + 1;
  return (
    <>
      until {day(until)}{' '}
      {days < supportWarningDays && <Badge text={`${counted(days, 'day')} left`} tone="warn" />}
    </>
  );
}

/** A list that was never fetched has only the host's own programs, which need not be the newest. */
function newestFor(cluster: ClusterStatus, { versions }: Model): string | undefined {
  const { version = '', distribution = 'kubernetes' } = cluster;
  const list = versions.get(distribution);
  return list?.fetchedAt && tryParseVersion(version) ? newestIn(list, minorOf(version)) : undefined;
}

function Patches({ clusters, newest }: { clusters: ClusterStatus[]; newest: string | undefined }): VNode {
  const versions = clusters.flatMap(({ version }) => version ?? []);
  return (
    <span class="patches">
      {[...new Set(versions)].sort(newestFirst).map((version) => (
        <span key={version} class={newest && newestFirst(newest, version) < 0 ? 'warn' : undefined}>
          {version} <span class="quiet">×{versions.filter((each) => each === version).length}</span>{' '}
        </span>
      ))}
    </span>
  );
}

function describeList(list: VersionList): string {
  const { distribution, fetchedAt } = list;
  const warning = warningOf(list);
  if (warning) return `Newer patches may exist, since ${warning}.`;
  return fetchedAt
    ? `The newest patches of ${distribution} are as of ${fetchedAt}.`
    : `The newest patches of ${distribution} are unknown until \`baton versions ${distribution}\` fetches them.`;
}

/** The fleet by minor. Each minor is a link that narrows the list of clusters. */
export function Versions({ model, clusters }: { model: Model; clusters: ClusterStatus[] }): VNode {
  const isNamed = (key: string): number => Number(!/^\d/.test(key)) + Number(key === 'unknown');
  const keys = [...new Set(clusters.map(minorKeyOf))].sort(
    (a, b) => isNamed(a) - isNamed(b) || newestFirst(a, b),
  );
  const rows = keys.flatMap((key) => {
    const group = clusters.filter((each) => minorKeyOf(each) === key);
    const [first] = group;
    if (!first) return [];
    const [newest, isChosen] = [newestFor(first, model), filterOf('minor') === key];
    const cells = [
      <a
        key="minor"
        href={withFilter('minor', isChosen ? '' : key)}
        aria-current={isChosen ? 'true' : undefined}
      >
        {key}
      </a>,
      <div key="count" class="share">
        {group.length}
        <div class="bar">
          <div style={{ width: `${(100 * group.length) / clusters.length}%` }} />
        </div>
      </div>,
      key !== 'unknown' && <Patches key="patches" clusters={group} newest={newest} />,
      newest ?? 'unknown',
      <SupportEnd key="support" cluster={first} now={model.now} />,
    ];
    return { key, cells };
  });
  const lists = [...model.versions.values()].filter((list) =>
    clusters.some(({ distribution }) => distribution === list.distribution),
  );
  return (
    <>
      <h2>Versions</h2>
      <Table
        label="Versions"
        columns={['Minor', 'Clusters', 'Running', 'Newest patch', 'Support']}
        rows={rows}
      />
      {lists.map((list) => (
        <p key={list.distribution} class={list.problem ? 'problem' : 'note'}>
          <Prose text={describeList(list)} />
        </p>
      ))}
    </>
  );
}
