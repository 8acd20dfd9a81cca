import { abortUndidNothing, outlivedAbort } from '../../shared/client/standing.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { userName } from '../../shared/system/caller.ts';
import { clusterName } from '../terminal/arguments.ts';
import { describeReport, followUntilInterrupted } from '../terminal/follow.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { whichFlag } from '../terminal/roll-flags.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, options: JsonOption & { id?: string }): Promise<void> {
  const cluster = clusterName(name);
  const report = await withClient(async (client) => {
    const { id } = await client.ask('abort', { cluster, id: options.id, requestedBy: userName() });
    return followUntilInterrupted(client, cluster, id, { calledOff: true });
  });
  print(options, report, () => describeReport(report));
  // The abort may have come too late to stop the roll.
  if (report.outcome === 'succeeded' && !outlivedAbort(report))
    progress(`baton: ${abortUndidNothing(report)}`);
  if (report.outcome === 'succeeded' || report.outcome === 'failed') process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'call off a roll that has not switched yet, or is soaking',
  description:
    'Calls off a roll that has not switched yet, and leaves the old slot serving. A roll that is soaking is rolled back, where that is safe. It exits with 1 if the roll stands or has failed.',
  arguments: [clusterArgument],
  flags: [whichFlag, json],
  examples: ['prod'],
  run,
};
