import type { Leftover } from '../shared/contract/api.ts';
import type { RollEvent } from '../shared/contract/event.ts';
import type { FleetSummary } from '../shared/contract/fleet.ts';
import type { Report } from '../shared/contract/report.ts';
import type { ClusterStatus } from '../shared/contract/status.ts';

/** One line of the feed, from the dashboard's server to its page. */
export type News =
  /** The whole list, which replaces the one before. */
  | { type: 'clusters'; clusters: ClusterStatus[] }
  | { type: 'cluster'; cluster: ClusterStatus }
  | { type: 'stored'; stored: Leftover[] }
  | { type: 'event'; event: RollEvent }
  | { type: 'report'; report: Report }
  | { type: 'fleet'; fleet: FleetSummary }
  /** This line shows that the feed is alive, and gives the server's time. With a `problem`, the rest may be out of date. */
  | { type: 'pulse'; now: number; problem?: string };

export interface Timeline {
  events: RollEvent[];
  report?: Report;
}

export const pulseMs = 1000;
export const keptReports = 500;
export const keptFleets = 20;
