import type { VNode } from 'preact';
import { factsOf } from '../../../shared/client/report-facts.ts';
import { abortUndidNothing, actionOf, outlivedAbort } from '../../../shared/client/standing.ts';
import type { Report } from '../../../shared/contract/report.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import type { Timeline } from '../../news.ts';
import { adviceOnRoll } from '../advice/cluster.ts';
import { adviceOnReport } from '../advice/report.ts';
import { Commands } from '../commands.tsx';
import type { Model } from '../model.ts';
import { Author, Badge, Facts, Outcome, Problem } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';
import { Prose, wordsOf } from '../words.tsx';
import { Phases, useTimeline } from './timeline.tsx';

type Underway = Partial<NonNullable<ClusterStatus['roll']>>;

interface Props {
  model: Model;
  cluster: string;
}

/** A roll across minors has a new slot for each, and its target is the last. */
export const targetOf = ({ intent, newSlot }: Underway): string | undefined =>
  intent?.asked.version ?? newSlot?.version;

/** What an operation that has not ended is for. */
function Aim({ roll }: { roll: Underway }): VNode {
  const { intent, until } = roll;
  return (
    <Facts
      facts={[
        ['action', intent?.action && [wordsOf(intent.action), intent.asked.of].filter(Boolean).join(' ')],
        ['to version', targetOf(roll)],
        ['author', <Author key="author" of={intent ?? {}} />],
        ['reason', intent?.reason && <Prose key="reason" text={intent.reason} />],
        ['in this phase until', until && `${moment(until)} at the latest`],
      ]}
    />
  );
}

/** The operation under way, for its cluster's page. */
export function Progress({ model, cluster, roll }: Props & { roll: Underway & { id: string } }): VNode {
  const timeline = useTimeline(model, cluster, roll.id);
  return (
    <>
      <Aim roll={roll} />
      {timeline && !(timeline instanceof Error) && <Phases timeline={timeline} now={model.now} />}
    </>
  );
}

function Pending({ model, cluster, id, timeline }: Props & { id: string; timeline: Timeline }): VNode {
  const { events } = timeline;
  const status = model.clusters?.get(cluster);
  const ahead = status?.queued?.includes(id) ? status.roll?.id : undefined;
  const roll: Underway =
    status?.roll?.id === id ? status.roll : { intent: events.find((each) => each.intent)?.intent };
  const phase = events.at(-1)?.phase ?? roll.phase;
  if (!phase && !ahead) return <p>{cluster} has no operation with this id.</p>;
  return (
    <>
      <p>
        <Badge text={ahead || !phase ? 'queued' : phase} /> on <a href={links.cluster(cluster)}>{cluster}</a>
        {ahead && (
          <>
            , behind <a href={links.roll(cluster, ahead)}>{ahead}</a>
          </>
        )}
      </p>
      <Aim roll={roll} />
      <Phases timeline={timeline} now={model.now} />
      <Commands advice={status ? adviceOnRoll(status, id) : []} />
    </>
  );
}

function Ended({ model, report, timeline }: { model: Model; report: Report; timeline: Timeline }): VNode {
  const { cluster, doneAt, error, errorCode, reason } = report;
  const later = model.reports.filter((each) => each.cluster === cluster && each.doneAt > doneAt);
  const facts = factsOf(report).filter(([label]) => label !== 'error' && label !== 'login');
  return (
    <>
      <p>
        <Outcome report={report} /> on <a href={links.cluster(cluster)}>{cluster}</a>
        {outlivedAbort(report) && `, and ${abortUndidNothing(report)}`}
      </p>
      {error && (
        <p class="problem">
          <code>{errorCode}</code>: <Prose text={error} />
        </p>
      )}
      <Phases timeline={timeline} now={model.now} />
      <Commands advice={adviceOnReport(report, later, model.clusters?.get(cluster))} />
      <h2>Report</h2>
      <Facts
        facts={[
          ['action', wordsOf(actionOf(report))],
          ['ended', moment(doneAt)],
          ['author', <Author key="author" of={report} />],
          ['reason', reason && <Prose key="reason" text={reason} />],
          ...facts.map(([label, text]): [string, VNode] => [label, <Prose key={label} text={text} />]),
        ]}
      />
    </>
  );
}

export function Roll({ model, cluster, id }: Props & { id: string }): VNode {
  const timeline = useTimeline(model, cluster, id);
  if (!timeline) return <p class="quiet">Reading its events…</p>;
  if (timeline instanceof Error) return <Problem text={`It cannot be read: ${timeline.message}`} />;
  return timeline.report ? (
    <Ended model={model} report={timeline.report} timeline={timeline} />
  ) : (
    <Pending model={model} cluster={cluster} id={id} timeline={timeline} />
  );
}
