import { BatonError } from '../../shared/errors.ts';
import type { Roll } from './machine/state.ts';
import { isReported, publishEvent } from './publish.ts';
import { type Queue, rollKey, type Scheduler } from './storage.ts';

export const longestQueue = 1000;

type Entry = Queue['entries'][number];

/** A repair goes behind the roll under way and other repairs, and ahead of the rest. */
export function withEntry(entries: Entry[], entry: Entry): Entry[] {
  const ordinary = entries.findIndex(({ repair }, index) => index > 0 && !repair);
  return entries.toSpliced(entry.repair && ordinary > 0 ? ordinary : entries.length, 0, entry);
}

/** Queues a roll, unless its id is queued or has been reported. Safe to repeat after a crash. */
export async function enqueue(
  scheduler: Scheduler,
  order: Pick<Roll, 'cluster' | 'host' | 'request' | 'spec'>,
): Promise<void> {
  const { queues, rolls } = scheduler;
  const { cluster, request } = order;
  const { id, repair = false } = request;
  const queued = (await queues.get(cluster)).value?.entries ?? [];
  if (queued.some((entry) => entry.id === id) || (await isReported(scheduler, cluster, id))) return;
  if (queued.length >= longestQueue && !repair)
    throw new BatonError('Busy', `${cluster} already has ${longestQueue} rolls queued`);

  await rolls.change(rollKey(cluster, id), (known) =>
    known ? undefined : { ...order, position: { step: 'queued' }, findings: {} },
  );
  // Before the queue is written, so that it cannot follow the roll's own first event.
  if (queued[0]) await publishEvent(scheduler, cluster, id, 'waiting', `queued behind roll ${queued[0].id}`);
  await queues.change(cluster, ({ entries } = { entries: [] }) =>
    entries.some((entry) => entry.id === id) ? undefined : { entries: withEntry(entries, { id, repair }) },
  );
}

export async function dequeue({ queues, rolls }: Scheduler, cluster: string, id: string): Promise<void> {
  await rolls.delete(rollKey(cluster, id));
  await queues.change(
    cluster,
    (queue) => queue && { entries: queue.entries.filter((entry) => entry.id !== id) },
  );
}

export async function isRepairWaiting({ queues }: Scheduler, cluster: string): Promise<boolean> {
  return (await queues.get(cluster)).value?.entries[1]?.repair ?? false;
}

export async function putRepairsFirst({ queues }: Scheduler, cluster: string): Promise<void> {
  await queues.change(
    cluster,
    (queue) => queue && { entries: queue.entries.toSorted((a, b) => Number(b.repair) - Number(a.repair)) },
  );
}
