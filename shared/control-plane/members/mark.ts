import { readIfPresent } from '../../system/files.ts';
import { lastWords } from '../../system/logs.ts';

/** For a gate that waits for a line. A log is rotated at each start, so the mark can only be this run's. */
export function missingMark(logPath: string, mark: string, title = mark): string | undefined {
  return readIfPresent(logPath)?.includes(mark)
    ? undefined
    : `it has not logged ${title}: ${lastWords(logPath)}`;
}
