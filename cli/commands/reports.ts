import type { Report } from '../../shared/contract/report.ts';
import { clusterName, withClient } from '../terminal/arguments.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';

export async function run(name: string | undefined, options: JsonOption): Promise<void> {
  const cluster = name === undefined ? undefined : clusterName(name);
  const reports: Report[] = [];
  await withClient(async (client) => {
    for await (const report of client.reports(cluster, undefined, { range: 'past' })) reports.push(report);
    // With no reports, a mistyped name must not pass for a cluster that was never rolled.
    if (cluster && reports.length === 0) await client.ask('status', { cluster });
  });
  const rows = reports.map((each) => [
    each.doneAt,
    each.cluster,
    each.id,
    each.outcome,
    each.fromVersion,
    each.toVersion,
    each.error,
  ]);
  print(options, reports, () =>
    rows.length > 0
      ? table([['DONE', 'CLUSTER', 'ID', 'OUTCOME', 'FROM', 'TO', 'ERROR'], ...rows])
      : 'No reports.',
  );
}
