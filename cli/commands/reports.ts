import { Argument } from 'commander';
import { actionOf } from '../../shared/client/standing.ts';
import { withClient } from '../../shared/client/with-client.ts';
import type { Report } from '../../shared/contract/report.ts';
import { clusterName } from '../terminal/arguments.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(name: string | undefined, options: JsonOption): Promise<void> {
  const cluster = name === undefined ? undefined : clusterName(name);
  const reports: Report[] = [];
  await withClient(async (client) => {
    for await (const report of client.reports(cluster, undefined, { range: 'past' })) reports.push(report);
    // With no reports, a mistyped name must not pass for a cluster that has no history.
    if (cluster && reports.length === 0) await client.ask('status', { cluster });
  });
  const rows = reports.map((each) => [
    each.doneAt,
    each.cluster,
    each.id,
    actionOf(each),
    each.generation,
    each.outcome,
    each.fromVersion,
    each.toVersion,
    each.error,
  ]);
  print(options, reports, () =>
    rows.length > 0
      ? table([['DONE', 'CLUSTER', 'ID', 'ACTION', 'GENERATION', 'OUTCOME', 'FROM', 'TO', 'ERROR'], ...rows])
      : 'No reports.',
  );
}

export const verb: Verb = {
  summary: 'list past reports, oldest first',
  description:
    'Lists the report of every operation that has ended, oldest first: rolls, creations, restores, recoveries and deletions.',
  arguments: [new Argument('[name]', "A cluster's name. Without it, all clusters are shown.")],
  flags: [json],
  examples: ['prod'],
  run,
};
