import type { VNode } from 'preact';
import { factsOf } from '../../../shared/client/report-facts.ts';
import { abortUndidNothing, actionOf, outlivedAbort } from '../../../shared/client/standing.ts';
import { adviceOnCluster, adviceOnReport } from '../advice.ts';
import type { Model } from '../model.ts';
import { Badge, Commands, Facts, Outcome } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';
import { Phases, useTimeline } from './timeline.tsx';

interface Props {
  model: Model;
  cluster: string;
  id: string;
}

/** A roll's phases alone, for its cluster's page. */
export function Progress({ model, cluster, id }: Props): VNode | null {
  const timeline = useTimeline(model, cluster, id);
  return timeline && !(timeline instanceof Error) ? (
    <Phases timeline={timeline} now={model.stale?.since ?? model.now} />
  ) : null;
}

export function Roll({ model, cluster, id }: Props): VNode {
  const timeline = useTimeline(model, cluster, id);
  if (!timeline) return <p>Reading its events…</p>;
  if (timeline instanceof Error) return <p class="problem">It cannot be read: {timeline.message}</p>;
  const { report, events } = timeline;
  const status = model.clusters?.get(cluster);
  const state = report?.outcome ?? events.at(-1)?.phase;
  if (!state) return <p>{cluster} has no operation with this id.</p>;
  return (
    <>
      <p>
        {report ? <Outcome report={report} /> : <Badge text={state} />} on{' '}
        <a href={links.cluster(cluster)}>{cluster}</a>
        {report && outlivedAbort(report) && `, and ${abortUndidNothing(report)}`}
      </p>
      {report?.error && (
        <p class="problem">
          <strong>{report.errorCode}</strong>: {report.error}
        </p>
      )}
      <Phases timeline={timeline} now={model.stale?.since ?? model.now} />
      <Commands
        advice={report ? adviceOnReport(report) : status?.roll?.id === id ? adviceOnCluster(status) : []}
      />
      {report && (
        <>
          <h2>Report</h2>
          <Facts
            facts={[
              ['action', actionOf(report)],
              ['ended', moment(report.doneAt)],
              ['requested by', report.requestedBy],
              ['reason', report.reason],
              ...factsOf(report).filter(([label]) => label !== 'error'),
            ]}
          />
        </>
      )}
    </>
  );
}
