import type { VNode } from 'preact';
import { abortUndidNothing, actionOf, outlivedAbort } from '../../../shared/client/standing.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { counted } from '../../../shared/contract/words.ts';
import { rollKey } from '../../news.ts';
import type { Model } from '../model.ts';
import { Author, Filter, isFound, Name, Outcome, Table, Unread } from '../parts.tsx';
import { filterOf, links } from '../routes.ts';
import { moment } from '../time.ts';
import { Prose, wordsOf } from '../words.tsx';

/** A roll that was refused before it had a plan has only the version that it asked for. */
function versionsOf({ fromVersion, toVersion, asked }: Report): string {
  const to = toVersion ?? asked?.version;
  if (!fromVersion && !toVersion) return to ? `to ${to}` : '';
  return [...new Set([fromVersion, to])].filter(Boolean).join(' → ');
}

interface Props {
  model: Model;
  reports: Report[];
  withCluster?: boolean;
}

export function Reports({ model, reports, withCluster = false }: Props): VNode {
  if (reports.length === 0)
    return model.hasReadReports ? (
      <p class="quiet">
        {withCluster && model.reports.length > 0
          ? `None of the last ${counted(model.reports.length, 'report')} matches.`
          : 'No operation has ended lately.'}
      </p>
    ) : (
      <Unread model={model} what="the reports" />
    );
  const rows = reports.map((each) => ({
    key: rollKey(each),
    cells: [
      <>
        <Name href={links.roll(each.cluster, each.id)} text={each.id} />
        <div class="note">{wordsOf(actionOf(each))}</div>
      </>,
      ...(withCluster ? [<Name key="cluster" href={links.cluster(each.cluster)} text={each.cluster} />] : []),
      <span key="ended" class="moment">
        {moment(each.doneAt)}
      </span>,
      <Outcome key="outcome" report={each} />,
      versionsOf(each),
      <Author key="author" of={each} />,
      <Prose key="why" text={each.error ?? (outlivedAbort(each) ? abortUndidNothing(each) : each.reason)} />,
    ],
  }));
  const columns = [
    'Operation',
    ...(withCluster ? ['Cluster'] : []),
    'Ended',
    'Outcome',
    'Versions',
    'Author',
    'Why',
  ];
  return <Table label="History" columns={columns} rows={rows} />;
}

const authorOf = ({ login = 'unknown' }: Report): string => login;
const outcomeOf = ({ outcome }: Report): string => wordsOf(outcome);

/** The latest reports of all clusters. */
export function History({ model }: { model: Model }): VNode {
  const reports = model.reports.filter(
    (each) =>
      ['', authorOf(each)].includes(filterOf('author')) &&
      ['', outcomeOf(each)].includes(filterOf('outcome')) &&
      isFound([each.id, each.cluster, wordsOf(actionOf(each)), versionsOf(each), each.reason, each.error]),
  );
  return (
    <>
      <div class="tools">
        <Filter name="find" label="Find" />
        <Filter name="author" label="Author" choices={model.reports.map(authorOf)} />
        <Filter name="outcome" label="Outcome" choices={model.reports.map(outcomeOf)} />
      </div>
      <Reports model={model} reports={reports} withCluster />
    </>
  );
}
