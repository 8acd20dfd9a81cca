import { parseInput } from '../shared/contract/parse.ts';
import { rollRequest } from '../shared/contract/request.ts';
import { BatonError } from '../shared/errors.ts';
import { timestamp } from '../shared/time.ts';
import { clusterName, untilInterrupted, userName, withClient } from './context.ts';
import { describeReport, followRoll, newRollId } from './follow.ts';
import { type JsonOption, print, progress } from './output.ts';

export async function run(
  name: string,
  { json, to, ...flags }: JsonOption & Record<string, unknown>,
): Promise<void> {
  const cluster = clusterName(name);
  const defaults = {
    id: newRollId(),
    kind: flags.service ? 'link' : 'cluster',
    requestedAt: timestamp(),
    requestedBy: userName(),
  };
  const request = parseInput(rollRequest, { ...defaults, ...flags, version: to }, 'BadRequest');
  const { id } = request;

  const report = await withClient(async (client) => {
    const known = await client.findReport(cluster, id);
    if (known) {
      progress(`roll ${id} has already ended`);
      return known;
    }
    // A request that is left in the stream would surprise whoever starts the scheduler next.
    await client.ask('list', {});
    await client.request(cluster, request);
    progress(`roll ${id} of ${cluster}`);
    const signal = untilInterrupted();
    return followRoll(client, cluster, id, signal).catch((error) => {
      throw signal.aborted
        ? new BatonError('Cancelled', `the roll goes on: follow it with \`baton roll ${cluster} --id ${id}\``)
        : error;
    });
  });
  print({ json }, report, () => describeReport(report));
  if (report.outcome !== 'succeeded') process.exitCode = 1;
}
