import { Argument, Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { untilInterrupted } from '../../shared/system/caller.ts';
import { clusterName } from '../terminal/arguments.ts';
import { describeEvent, describeReport } from '../terminal/follow.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import type { Verb } from '../terminal/verb.ts';

async function run(name: string | undefined, options: JsonOption): Promise<void> {
  const cluster = name === undefined ? undefined : clusterName(name);
  const live = { range: 'live', signal: untilInterrupted() } as const;
  // Nobody reads on, as after `baton watch | head`.
  process.stdout.on('error', () => process.exit(0));
  await withClient(async (client) => {
    const showEvents = async (): Promise<void> => {
      for await (const event of client.events(cluster, undefined, live)) {
        print(options, event, () => `${event.at}  ${event.cluster}  ${event.id}  ${describeEvent(event)}`);
      }
    };
    const showReports = async (): Promise<void> => {
      for await (const report of client.reports(cluster, undefined, live))
        print(options, report, () => describeReport(report));
    };
    await Promise.all([showEvents(), options.json || showReports()]);
  });
}

export const verb: Verb = {
  summary: "follow operations' events and reports as they come",
  description: 'Prints the events and reports of operations as they come, until Ctrl-C.',
  arguments: [new Argument('[name]', "A cluster's name. Without it, all clusters are shown.")],
  flags: [new Option('--json', 'Print a line of JSON for each event, and no reports.')],
  examples: ['', 'prod --json'],
  run,
};
