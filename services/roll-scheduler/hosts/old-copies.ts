import { replicaOn } from '../../../shared/contract/lineup.ts';
import { hasCode } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { indexedHost, type Scheduler } from '../storage.ts';
import { askHost, describeOn } from './calls.ts';

const retryMs = 3000;
const longestWaitMs = 24 * 3.6e6;
const askOnce = { timeoutMs: 5000, patienceMs: 0 };

/**
 * Of the hosts that have a record of one cluster, tells those that it has left to stand down. A copy is old only if it
 * has the same id as the one on the indexed host, and that was brought up from a backup later than it.
 */
export async function retireOldCopies(scheduler: Scheduler, cluster: string, hosts: string[]): Promise<void> {
  const movedTo = await indexedHost(scheduler, cluster);
  if (!movedTo || !hosts.includes(movedTo)) return;
  const present = await describeOn(scheduler, movedTo, cluster);
  for (const host of hosts.filter((each) => each !== movedTo && !replicaOn(present.lineup, each))) {
    const old = await describeOn(scheduler, host, cluster, askOnce);
    if (
      old.id !== present.id ||
      (old.recreatedAt ?? '') >= (present.recreatedAt ?? '') ||
      old.state === 'creating'
    )
      continue;
    scheduler.log.warn(
      { cluster, host },
      `it has moved to host ${movedTo}, so its old copy is told to stand down`,
    );
    const options = { timeoutMs: scheduler.config.bounds.wait, patienceMs: 0 };
    await askHost(scheduler, host, ['slot-placer', 'standDown'], { cluster, movedTo }, options);
  }
}

/** After a move, tells the old host as soon as it answers. A census, once a minute, does so if this scheduler has stopped by then. */
export async function awaitOldHost(scheduler: Scheduler, cluster: string, hosts: string[]): Promise<void> {
  for (let waitedMs = 0; waitedMs < longestWaitMs && !scheduler.signal.aborted; waitedMs += retryMs) {
    const isSilent = await retireOldCopies(scheduler, cluster, hosts).then(
      () => false,
      (error) => hasCode(error, 'Unreachable', 'Timeout', 'ProtocolMismatch'),
    );
    if (!isSilent) return;
    await sleep(retryMs, scheduler.signal).catch(() => {});
  }
}
