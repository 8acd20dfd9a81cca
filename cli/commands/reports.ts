import { Argument, Option } from 'commander';
import type { Client } from '../../shared/client/client.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { type FleetSummary, fleetSummary } from '../../shared/contract/fleet.ts';
import { outcome, type Report } from '../../shared/contract/report.ts';
import { BatonError, hasCode } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { type Filters, filterOf, trailTable } from '../terminal/trail.ts';
import { json, type Verb } from '../terminal/verb.ts';

type Flags = JsonOption & Filters & { fleets?: boolean };

async function reportsOf(client: Client, cluster: string | undefined): Promise<Report[]> {
  const found: Report[] = [];
  for await (const report of client.reports(cluster, undefined, { range: 'past' })) found.push(report);
  // With no reports, a mistyped name must not pass for a cluster that has no history.
  if (cluster && found.length === 0) await client.ask('status', { cluster });
  // A limited login reads its clusters side by side.
  return cluster ? found : found.sort((a, b) => Date.parse(a.doneAt) - Date.parse(b.doneAt));
}

async function fleetsOf(client: Client): Promise<FleetSummary[]> {
  const found: FleetSummary[] = [];
  for await (const fleet of client.fleetReports({ range: 'past' })) found.push(fleet);
  return found;
}

async function run(name: string | undefined, options: Flags): Promise<void> {
  const cluster = name === undefined ? undefined : clusterName(name);
  if (cluster && options.fleets) throw new BatonError('BadRequest', "--fleets takes no cluster's name");
  const passes = filterOf(options);
  await withClient(async (client) => {
    if (options.fleets) {
      const fleets = (await fleetsOf(client)).filter(passes);
      return print(options, fleets, () => trailTable([], fleets));
    }
    const reports = (await reportsOf(client, cluster)).filter(passes);
    const fleets =
      cluster || options.json
        ? []
        : await fleetsOf(client).catch((error) =>
            hasCode(error, 'NotAllowed') ? [] : Promise.reject(error),
          );
    print(options, reports, () => trailTable(reports, fleets.filter(passes)));
  });
}

const outcomes = new Set([...outcome.options, ...fleetSummary.shape.outcome.unwrap().options]);

export const verb: Verb = {
  summary: 'list past operations and who asked for them, oldest first',
  description:
    "Lists every operation that has ended, oldest first. Its author is the NATS login that asked for it, and its note is the request's own `requestedBy`, which nothing checks. The table of all clusters also has each fleet roll, with its number of clusters. With --json, only --fleets gives those.",
  arguments: [new Argument('[name]', "A cluster's name. Without it, all clusters are shown.")],
  flags: [
    new Option(
      '--author <login...>',
      'Only what these logins asked for, such as roller-ci, or ci for short. Baton itself is baton, and unknown gives the reports without a login.',
    ),
    new Option('--outcome <outcome...>', 'Only what ended in one of these ways.').choices([...outcomes]),
    new Option(
      '--since <time>',
      'Only what ended at or after this time. Give an age such as 90m or 7d, a date in UTC, or an RFC 3339 time.',
    ),
    new Option('--until <time>', 'Only what ended before this time, given in the same way.'),
    new Option('--fleets', 'Only the fleet rolls.'),
    json,
  ],
  examples: ['prod', '--author roller-ci --since 7d', '--outcome failed rolledBack --since 2030-01-01'],
  run,
};
