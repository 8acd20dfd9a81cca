import { clusterName, untilInterrupted, withClient } from '../terminal/arguments.ts';
import { describeEvent, describeReport } from '../terminal/follow.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(name: string | undefined, options: JsonOption): Promise<void> {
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
