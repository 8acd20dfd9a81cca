import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { cannotRun, skipMark } from '../support/skips.ts';
import type { Job } from './jobs.ts';

export interface Result {
  /** `skipped` means that nothing failed, but that this machine could not run some of the job's tests. */
  outcome: 'passed' | 'failed' | 'skipped';
  /** Why tests were skipped, or where to read about a failure. */
  remarks: string[];
}

export const runsDir = '.test-runs';

function resultOfObstacle(obstacle: string): Result {
  try {
    cannotRun(obstacle);
    return { outcome: 'skipped', remarks: [obstacle] };
  } catch (error) {
    return { outcome: 'failed', remarks: [error.message] };
  }
}

/** Runs a job into its log. The output is shown as it comes if `live` is set, and otherwise only after a failure. */
export async function execute({ name, command, obstacle }: Job, live: boolean): Promise<Result> {
  if (obstacle) return resultOfObstacle(obstacle);

  mkdirSync(runsDir, { recursive: true });
  const log = join(runsDir, `${name.match(/\w+/g).join('-')}.log`);
  // The shell joins the two streams, so that the log has their lines in order.
  const { failed } = await execa('sh', ['-c', 'exec "$@" 2>&1', 'sh', ...command], {
    stdin: 'ignore',
    stdout: live ? [{ file: log }, 'inherit'] : { file: log },
    buffer: false,
    reject: false,
  });
  const output = readFileSync(log, 'utf8');
  if (failed) {
    if (!live) console.log(output);
    return { outcome: 'failed', remarks: [`see ${log}`] };
  }
  const skips = output.split('\n').flatMap((line) => line.split(skipMark).slice(1));
  return { outcome: skips.length > 0 ? 'skipped' : 'passed', remarks: [...new Set(skips)] };
}
