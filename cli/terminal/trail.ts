// The audit trail that `baton reports` shows: which reports pass its filters, and a row for each.

import { actionOf } from '../../shared/client/standing.ts';
import { tryParseDuration } from '../../shared/contract/duration.ts';
import { quote, time } from '../../shared/contract/fields.ts';
import type { FleetSummary } from '../../shared/contract/fleet.ts';
import { ownLogin } from '../../shared/contract/login.ts';
import type { Report } from '../../shared/contract/report.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { table } from './output.ts';

export interface Filters {
  author?: string[];
  outcome?: string[];
  since?: string;
  until?: string;
}

type Entry = Pick<Report | FleetSummary, 'login' | 'outcome' | 'doneAt' | 'requestedBy' | 'decisions'>;

function instantOf(flag: string, text: string, now: number): number {
  const ago = tryParseDuration(text.replace(/^(\d+)d/, (_, days) => `${days * 24}h`));
  if (ago !== undefined) return now - ago;
  const given = time.safeParse(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text).data;
  if (given) return Date.parse(given);
  throw new BatonError(
    'BadRequest',
    `${flag}: expected an age such as 90m or 7d, a date such as 2030-01-31, or a time such as 2030-01-31T22:00:00Z, got ${quote(text)}`,
  );
}

/** It throws if a filter cannot be read. An author is matched by login alone, since anyone can write any note. */
export function filterOf(
  { author, outcome, since, until }: Filters,
  now = Date.now(),
): (entry: Entry) => boolean {
  const from = since === undefined ? Number.NEGATIVE_INFINITY : instantOf('--since', since, now);
  const to = until === undefined ? Number.POSITIVE_INFINITY : instantOf('--until', until, now);
  if (from >= to) throw new BatonError('BadRequest', '--since must be earlier than --until');
  const logins = author?.flatMap((name) =>
    name === ownLogin ? name : [name, `operator-${name}`, `roller-${name}`],
  );
  return (entry) => {
    const doneAt = Date.parse(entry.doneAt ?? '');
    return (
      (!logins || logins.includes(entry.login ?? 'unknown')) &&
      (!outcome || outcome.includes(entry.outcome ?? '')) &&
      doneAt >= from &&
      doneAt < to
    );
  };
}

type Row = (string | number | undefined)[];

const heading = 'DONE CLUSTER ID ACTION GENERATION OUTCOME FROM TO AUTHOR NOTE STEERED ERROR'.split(' ');

function peopleIn({ login, requestedBy, decisions }: Entry): Row {
  const steered = decisions?.map((each) => `${each.verb} by ${each.login ?? 'unknown'}`).join(', ');
  return [login ?? 'unknown', requestedBy, steered];
}

function reportRow(each: Report): Row {
  const { doneAt, cluster, id, generation, outcome, fromVersion, toVersion, error } = each;
  return [
    doneAt,
    cluster,
    id,
    actionOf(each),
    generation,
    outcome,
    fromVersion,
    toVersion,
    ...peopleIn(each),
    error,
  ];
}

function fleetRow(each: FleetSummary): Row {
  const { doneAt, clusters, id, outcome, error } = each;
  return [
    doneAt,
    `(${clusters.length})`,
    id,
    'fleet',
    undefined,
    outcome,
    undefined,
    undefined,
    ...peopleIn(each),
    error,
  ];
}

/** A note with a line break could otherwise pass for a row of its own. */
const plain = (cell: Row[number]): Row[number] =>
  typeof cell === 'string' ? cell.replace(/\s+/g, ' ') : cell;

export function trailTable(reports: Report[], fleets: FleetSummary[]): string {
  const rows = [...reports.map(reportRow), ...fleets.map(fleetRow)]
    .map((row) => row.map(plain))
    .sort(([a], [b]) => Date.parse(String(a)) - Date.parse(String(b)));
  return rows.length > 0 ? table([heading, ...rows]) : 'No reports.';
}
