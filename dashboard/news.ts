import type { Leftover } from '../shared/contract/api.ts';
import type { RollEvent } from '../shared/contract/event.ts';
import type { FleetSummary } from '../shared/contract/fleet.ts';
import type { Report } from '../shared/contract/report.ts';
import type { ClusterStatus } from '../shared/contract/status.ts';
import type { VersionList } from '../shared/contract/version-list.ts';

/** One item of the feed, from the dashboard's server to its page. */
export type News =
  /** The whole list, which replaces the one before. */
  | { type: 'clusters'; clusters: ClusterStatus[] }
  | { type: 'cluster'; cluster: ClusterStatus }
  /** `silent` names the hosts that have not said what they store. */
  | { type: 'stored'; stored: Leftover[]; silent: string[] }
  | { type: 'versions'; list: VersionList }
  | { type: 'event'; cluster: string }
  | { type: 'report'; report: Report }
  | { type: 'fleet'; fleet: FleetSummary }
  /** Until these come, a list that is empty says nothing. */
  | { type: 'reportsRead' }
  | { type: 'fleetsRead'; isAllowed: boolean };

/** Why what is shown may be out of date, and since when. */
export interface Outage {
  why: string;
  since: number;
}

/** The answer to a page that asks what is new. */
export interface Update {
  news: News[];
  /** The page sends this back, to get only later news. */
  cursor: string;
  /** The server's time. */
  now: number;
  outage?: Outage;
}

export interface Timeline {
  events: RollEvent[];
  report?: Report;
}

export const keptReports = 500;
export const keptFleets = 20;

export const rollKey = ({ cluster, id }: { cluster: string; id: string }): string => `${cluster}/${id}`;
