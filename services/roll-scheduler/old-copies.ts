import { askHost, describeOn } from './hosts.ts';
import { indexedHost, type Scheduler } from './storage.ts';

/**
 * Of the hosts that have a record of one cluster, tells those that it has left to stand down. A copy is old only if it
 * has the same id as the one on the indexed host, and that was brought up from a backup later than it.
 */
export async function retireOldCopies(scheduler: Scheduler, cluster: string, hosts: string[]): Promise<void> {
  const movedTo = await indexedHost(scheduler, cluster);
  if (!movedTo || !hosts.includes(movedTo)) return;
  const present = await describeOn(scheduler, movedTo, cluster);
  for (const host of hosts.filter((each) => each !== movedTo)) {
    const old = await describeOn(scheduler, host, cluster);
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
