import type { VNode } from 'preact';
import { describeWanted, nounFor } from '../../../shared/client/standing.ts';
import { standingOf } from '../../../shared/contract/conditions.ts';
import { adviceOnCluster } from '../advice.ts';
import type { Model } from '../model.ts';
import { Commands, Expiry, Facts } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';
import { Conditions, versionOf } from './clusters.tsx';
import { History } from './history.tsx';
import { Replicas } from './replicas.tsx';
import { Progress } from './roll.tsx';
import { Slots } from './slots.tsx';

export function Cluster({ model, name }: { model: Model; name: string }): VNode {
  const cluster = model.clusters?.get(name);
  if (!cluster) return <p>{model.clusters ? 'No such cluster is in service.' : 'Asking for the cluster…'}</p>;
  const { roll, certificates, backups, queued = [] } = cluster;
  return (
    <>
      <p>
        <Conditions cluster={cluster} /> {cluster.message}
      </p>
      {cluster.wanted?.served === false && <p class="problem">Its spec: {describeWanted(cluster)}.</p>}
      <Replicas cluster={cluster} />
      <h2>{cluster.replicas ? `Slots on host ${cluster.host}` : 'Slots'}</h2>
      <Slots cluster={cluster} />
      {roll && (
        <>
          <h2>
            The {nounFor(roll.phase)} <a href={links.roll(name, roll.id)}>{roll.id}</a>
          </h2>
          <Progress key={roll.id} model={model} cluster={name} id={roll.id} />
          {roll.until && (
            <p class="quiet">It stays in this phase until {moment(roll.until)} at the latest.</p>
          )}
        </>
      )}
      <h2>Next</h2>
      <Commands advice={adviceOnCluster(cluster)} />
      <h2>Details</h2>
      <Facts
        facts={[
          ['not answering', cluster.unresponsive?.join('; ')],
          ['host', cluster.host],
          ['version', versionOf(cluster)],
          ['generation', cluster.wanted?.generation.toString()],
          ['previous version', cluster.previousVersion],
          ['certificates', <Expiry key="leaf" at={certificates?.expireAt} now={model.now} />],
          ['CAs', <Expiry key="ca" at={certificates?.authoritiesExpireAt} now={model.now} />],
          [
            'last backup',
            backups?.lastAt ? moment(backups.lastAt) : standingOf(cluster) === 'unknown' ? 'unknown' : 'none',
          ],
          ['backup problem', backups?.problem],
          ['queued', queued.join(', ')],
        ]}
      />
      <h2>History</h2>
      <History model={model} cluster={name} />
    </>
  );
}
