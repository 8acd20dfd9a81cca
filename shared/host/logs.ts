import { messageOf } from '../system/errors.ts';
import { listIfPresent } from '../system/files.ts';
import { acquireLock } from '../system/lock.ts';
import type { Logger } from '../system/log.ts';
import { isLarge, rotateIfLarge } from '../system/logs.ts';
import { sleep } from '../system/time.ts';
import { nextChange } from '../system/watch-path.ts';
import type { Layout } from './layout.ts';

const lookMs = 2000;
/** A write to a log that is a link goes unseen. */
const unwatchedMs = 60_000;

async function rotateOwnLogs(layout: Layout): Promise<void> {
  const large = listIfPresent(layout.path('logs'))
    .map((file) => layout.path('logs', file))
    .filter((path) => path.endsWith('.log') && isLarge(path));
  if (large.length === 0) return;
  const release = await acquireLock(layout.path('run', 'logs.lock'), { wait: false });
  if (!release) return;
  try {
    for (const path of large) rotateIfLarge(path);
  } finally {
    release();
  }
}

/** Every service looks after all of `logs/`, since a host may run any one of them alone. It looks only after a write. */
export async function keepLogsSmall(layout: Layout, log: Logger, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const change = nextChange([layout.path('logs')]);
    const stop = (): void => change.abort();
    signal.addEventListener('abort', stop);
    await rotateOwnLogs(layout).catch((error) => log.warn(`could not rotate the logs: ${messageOf(error)}`));
    await sleep(unwatchedMs, change.signal).then(stop, () => {});
    signal.removeEventListener('abort', stop);
    await sleep(lookMs, signal).catch(() => {});
  }
}
