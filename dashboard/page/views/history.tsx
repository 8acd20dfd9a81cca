import type { VNode } from 'preact';
import { abortUndidNothing, actionOf, outlivedAbort } from '../../../shared/client/standing.ts';
import { type Model, rollKey } from '../model.ts';
import { Outcome, Table } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';

/** The latest reports, of one cluster or of all. */
export function History({ model, cluster }: { model: Model; cluster?: string }): VNode {
  const reports = [...model.reports.values()]
    .filter((each) => !cluster || each.cluster === cluster)
    .reverse();
  if (reports.length === 0) return <p class="quiet">No operation has ended lately.</p>;
  const rows = reports.map((each) => ({
    key: rollKey(each),
    cells: [
      <a key="roll" href={links.roll(each.cluster, each.id)}>
        {each.id}
      </a>,
      ...(cluster ? [] : [each.cluster]),
      actionOf(each),
      moment(each.doneAt),
      <Outcome key="outcome" report={each} />,
      [...new Set([each.fromVersion, each.toVersion])].filter(Boolean).join(' → '),
      each.error ?? (outlivedAbort(each) ? abortUndidNothing(each) : each.reason),
    ],
  }));
  return (
    <Table
      columns={[
        'Operation',
        ...(cluster ? [] : ['Cluster']),
        'Action',
        'Ended',
        'Outcome',
        'Versions',
        'Why',
      ]}
      rows={rows}
    />
  );
}
