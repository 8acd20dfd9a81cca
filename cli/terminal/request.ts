import type { Client } from '../../shared/client/client.ts';
import type { RollEvent } from '../../shared/contract/event.ts';
import { newRollId } from '../../shared/contract/operation.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import type { Report } from '../../shared/contract/report.ts';
import { type RollRequest, rollRequest } from '../../shared/contract/request.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { userName } from '../../shared/system/caller.ts';
import { lastingProblem, timestamp } from '../../shared/system/time.ts';
import { describeReport, followUntilInterrupted } from './follow.ts';
import { type JsonOption, print, table } from './output.ts';

export type RollFlags = JsonOption & Record<string, unknown>;

/** A request from a command's flags, which have its fields' names. */
export function requestFrom({ json: _, to, ...flags }: RollFlags): RollRequest {
  const defaults = {
    id: newRollId(),
    kind: flags.service ? 'link' : 'cluster',
    requestedAt: timestamp(),
    requestedBy: userName(),
  };
  return parseInput(rollRequest, { ...defaults, ...flags, version: to }, 'BadRequest');
}

export function printReport(options: JsonOption, report: Report): void {
  print(options, report, () => describeReport(report));
  if (report.outcome !== 'succeeded') process.exitCode = 1;
}

/** Follows a roll to its report, and prints that. It also returns when the roll pauses, except for the pause that ends at `leftPause`, which the caller has just ended. */
export async function attend(
  client: Client,
  cluster: string,
  id: string,
  options: JsonOption,
  leftPause?: string,
): Promise<Report | undefined> {
  const paused = new AbortController();
  let pause: ClusterStatus['roll'];
  const look = async (): Promise<void> => {
    // The event may be from a pause that has ended, so the status decides.
    const { roll } = await client.ask('status', { cluster });
    if (roll?.id !== id || roll.phase !== 'paused' || roll.until === leftPause) return;
    pause = roll;
    paused.abort();
  };
  const onEvent = ({ phase }: RollEvent): void => {
    if (phase === 'paused') void lastingProblem(() => look().then(() => undefined), 60_000);
  };
  try {
    const report = await followUntilInterrupted(client, cluster, id, { signal: paused.signal, onEvent });
    printReport(options, report);
    return report;
  } catch (error) {
    if (!pause) throw error;
    const { until, previewKubeconfig, previewHost } = pause;
    print(
      options,
      { cluster, ...pause },
      () =>
        `roll ${id} of ${cluster} is paused until ${until}\n${table([
          [
            `  try the new slot, on ${previewHost ? `host ${previewHost}` : 'its host'}`,
            `kubectl --kubeconfig ${previewKubeconfig}`,
          ],
          ['  go on', `baton promote ${cluster}`],
          ['  go back', `baton abort ${cluster}`],
        ])}`,
    );
    return undefined;
  }
}
