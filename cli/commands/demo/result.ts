import type { Report } from '../../../shared/contract/report.ts';
import type { Counts } from '../../../shared/kube/load/tally.ts';
import { describeReport } from '../../terminal/follow.ts';
import { table } from '../../terminal/output.ts';
import type { Traffic } from './node/node.ts';

export interface Result {
  report: Report;
  load: Counts;
  /** Only a demo with a node has it. */
  traffic?: Traffic;
}

export function isClean({ report, load, traffic }: Result): boolean {
  if (report.outcome !== 'succeeded' || load.failures + load.lostWrites + load.missedEvents > 0) return false;
  return (
    !traffic || (traffic.failures + traffic.podRestarts === 0 && traffic.kubeProxy.to === report.toVersion)
  );
}

function section(title: string, counts: Counts | Traffic, own: [string, string | number][]): string {
  const rows = [
    ['requests', counts.requests],
    ['failures', counts.failures],
    ...own,
    ['longest gap', `${counts.longestGapMs} ms`],
    ...counts.errors.map((error) => ['failure', error]),
  ];
  return `${title}\n${table(rows.map(([label, value]) => [`  ${label}`, value]))}`;
}

export function describeResult({ report, load, traffic }: Result): string {
  const sections = [
    describeReport(report),
    section("the load's own count", load, [
      ['lost writes', load.lostWrites],
      ['missed events', `${load.missedEvents} of ${load.events}`],
    ]),
  ];
  if (traffic) {
    const { from = 'not running', to = 'not running' } = traffic.kubeProxy;
    sections.push(
      section('the web application, through its Service', traffic, [
        ['pod restarts', traffic.podRestarts],
        ['kube-proxy', `${from} -> ${to}`],
      ]),
    );
  }
  return `\n${sections.join('\n\n')}\n`;
}
