import { abortUndidNothing, outlivedAbort } from '../../shared/client/standing.ts';
import { clusterName, userName, withClient } from '../terminal/arguments.ts';
import { describeReport, followUntilInterrupted } from '../terminal/follow.ts';
import type { JsonOption } from '../terminal/output.ts';
import { print, progress } from '../terminal/output.ts';

export async function run(name: string, options: JsonOption & { id?: string }): Promise<void> {
  const cluster = clusterName(name);
  const report = await withClient(async (client) => {
    const { id } = await client.ask('abort', { cluster, id: options.id, requestedBy: userName() });
    return followUntilInterrupted(client, cluster, id, { calledOff: true });
  });
  print(options, report, () => describeReport(report));
  // The word may have come too late.
  if (report.outcome === 'succeeded' && !outlivedAbort(report))
    progress(`baton: ${abortUndidNothing(report)}`);
  if (report.outcome === 'succeeded' || report.outcome === 'failed') process.exitCode = 1;
}
