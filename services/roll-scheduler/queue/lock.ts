import { BatonError } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import type { Scheduler } from '../storage.ts';

const beatsPerTakeover = 4;

/** A lock is taken over when it has not been written for a while by our own clock, so clocks may differ. */
async function acquire(
  { self, locks, config, signal }: Scheduler,
  cluster: string,
  wanted: () => Promise<boolean>,
): Promise<boolean> {
  let seen = { revision: -1, at: 0 };
  while (await wanted()) {
    const { value, revision } = await locks.get(cluster);
    if (revision !== seen.revision) seen = { revision, at: performance.now() };
    const free =
      !value?.owner || value.owner === self || performance.now() - seen.at >= config.bounds.takeover;
    if (free && (await locks.swap(cluster, revision, { owner: self }))) return true;
    await sleep(config.bounds.takeover / beatsPerTakeover / 2, signal);
  }
  return false;
}

/**
 * Runs `work` as the one scheduler of a cluster, unless that stops being `wanted` first. The lock
 * only saves effort: safety comes from compare-and-set on the roll, and from the host's fence.
 */
export async function withLock(
  scheduler: Scheduler,
  cluster: string,
  wanted: () => Promise<boolean>,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const { self, locks, config, signal } = scheduler;
  if (!(await acquire(scheduler, cluster, wanted))) return;
  const rewrite = (next: { owner?: string }): ReturnType<typeof locks.change> =>
    locks.change(cluster, (lock) => (lock?.owner === self ? next : undefined));
  const owned = new AbortController();
  const stop = (): void => owned.abort(signal.reason);
  signal.addEventListener('abort', stop);
  const beat = setInterval(async () => {
    // While NATS is away nobody else can take the lock either.
    const lock = await rewrite({ owner: self }).catch(() => ({ owner: self }));
    if (lock?.owner !== self)
      owned.abort(new BatonError('Fenced', `another scheduler has taken over ${cluster}`));
  }, config.bounds.takeover / beatsPerTakeover);
  try {
    await work(owned.signal);
  } finally {
    clearInterval(beat);
    signal.removeEventListener('abort', stop);
    await rewrite({}).catch(() => {});
  }
}
