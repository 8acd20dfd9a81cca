// A change of store is two rolls. The first puts a bridge between the server and its store. The second moves the data
// under that server, and then starts a slot that dials the new store itself.
import type { Leg, Report } from '../../../shared/contract/report.ts';

/** The report of a request whose first roll has put in the bridge. */
export function afterBridging(legs: Leg[], report: Report): Report {
  const whole = { ...report, startedAt: legs[0]?.startedAt, legs };
  if (report.outcome === 'succeeded') return whole;
  const store = report.toStore
    ? `The data has moved to ${report.toStore}`
    : 'The data is in the store that had it before';
  if (report.outcome === 'failed') return { ...whole, error: `${report.error}. ${store}` };
  return {
    ...whole,
    outcome: report.outcome === 'refused' ? 'aborted' : report.outcome,
    error: `${report.error}. ${store}`,
    // The slot that serves still has the bridge, which costs each request time.
    followedBy: `${report.id.slice(-55)}-unbridge`,
  };
}
