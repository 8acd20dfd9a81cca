import { clusterName, userName, withClient } from './context.ts';
import { describeReport, followUntilInterrupted } from './follow.ts';
import type { JsonOption } from './output.ts';
import { print, progress } from './output.ts';
import { abortUndidNothing, outlivedAbort } from './standing.ts';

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
