import type { VNode } from 'preact';
import { describeWanted, nounFor } from '../../../shared/client/standing.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { adviceOnCluster } from '../advice/cluster.ts';
import { Commands } from '../commands.tsx';
import { concernsOf } from '../concerns.ts';
import type { Model } from '../model.ts';
import { Expiry, Facts, Unread } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';
import { Prose } from '../words.tsx';
import { Reports } from './history.tsx';
import { Replicas } from './replicas.tsx';
import { Progress } from './roll.tsx';
import { Slots } from './slots.tsx';
import { absenceIn, Conditions, versionOf } from './standing.tsx';
import { SupportEnd } from './versions.tsx';

function Details({ cluster, now }: { cluster: ClusterStatus; now: number }): VNode {
  const { certificates, backups, backupEvery, rotations = [] } = cluster;
  const absent = absenceIn(cluster);
  return (
    <Facts
      facts={[
        ['host', !cluster.replicas && cluster.host],
        ['version', versionOf(cluster)],
        ['support', <SupportEnd key="support" cluster={cluster} now={now} />],
        ['channel', cluster.channel ?? absent],
        ['spec', describeWanted(cluster)],
        ['previous version', cluster.previousVersion],
        ['store', cluster.storeName],
        ['certificates', <Expiry key="leaf" at={certificates?.expireAt} now={now} />],
        ['CAs', <Expiry key="ca" at={certificates?.authoritiesExpireAt} now={now} />],
        ['open rotations', rotations.map(({ of }) => of).join(', ') || absent],
        ['last backup', backups?.lastAt ? moment(backups.lastAt) : absent],
        ['scheduled backups', backupEvery === 'never' ? 'none' : backupEvery && `every ${backupEvery}`],
      ]}
    />
  );
}

function Queue({ cluster: { name, queued = [] } }: { cluster: ClusterStatus }): VNode | null {
  if (queued.length === 0) return null;
  return (
    <>
      <h2>Queued</h2>
      <ol aria-label="Queued">
        {queued.map((id) => (
          <li key={id}>
            <a href={links.roll(name, id)}>{id}</a>
          </li>
        ))}
      </ol>
    </>
  );
}

function Present({ model, cluster }: { model: Model; cluster: ClusterStatus }): VNode {
  const { name, roll } = cluster;
  const concerns = concernsOf(cluster, model.now);
  return (
    <>
      <p>
        <Conditions cluster={cluster} /> <Prose text={cluster.message} />
      </p>
      {concerns.length > 0 && (
        <ul class="concerns" aria-label="Needs attention">
          {concerns.map(({ label, message }) => (
            <li key={label + message}>
              <strong>{label}</strong> <Prose text={message} />
            </li>
          ))}
        </ul>
      )}
      <Replicas cluster={cluster} />
      <h2>{cluster.replicas ? `Slots on host ${cluster.host}` : 'Slots'}</h2>
      <Slots cluster={cluster} />
      {roll && (
        <>
          <h2>
            The {nounFor(roll.intent?.action ?? roll.phase)} <a href={links.roll(name, roll.id)}>{roll.id}</a>
          </h2>
          <Progress key={roll.id} model={model} cluster={name} roll={roll} />
        </>
      )}
      <h2>Next</h2>
      <Commands advice={adviceOnCluster(cluster)} />
      <Queue cluster={cluster} />
      <h2>Details</h2>
      <Details cluster={cluster} now={model.now} />
    </>
  );
}

export function Cluster({ model, name }: { model: Model; name: string }): VNode {
  const cluster = model.clusters?.get(name);
  return (
    <>
      {cluster && <Present model={model} cluster={cluster} />}
      {!model.clusters && <Unread model={model} what="the cluster" />}
      {model.clusters && !cluster && (
        <p>No cluster of this name is in service, or this login may not see it.</p>
      )}
      <h2>History</h2>
      <Reports model={model} reports={model.reports.filter((each) => each.cluster === name)} />
    </>
  );
}
