// Derives the queue from the wanted spec.

import { hasCode, messageOf } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { steer } from '../operations/steer.ts';
import { indexedHost, type Scheduler, worldOf } from '../storage.ts';
import { enqueue, withdrawEach } from './queue.ts';

const lookMs = 60_000;

/** Queues the roll to the wanted spec, and ends the queued rolls to earlier generations. It can be repeated. */
export async function pursue(scheduler: Scheduler, cluster: string): Promise<void> {
  const { value: wanted } = await scheduler.wanted.get(cluster);
  const host = wanted?.order && (await indexedHost(scheduler, cluster));
  if (!wanted?.order || !host) return;
  const { order, generation } = wanted;
  // The first of the queue is left to its driver, which looks at the generation before each step.
  await withdrawEach(scheduler, cluster, (roll) => steer(roll, { generation }, worldOf(scheduler)));
  const forget = (appliedBy: string | undefined): Promise<unknown> =>
    scheduler.wanted.change(cluster, (known) =>
      known?.order?.operation.id === order.operation.id
        ? { ...known, order: undefined, appliedBy }
        : undefined,
    );
  const isReported = await enqueue(scheduler, { cluster, host, ...order }).catch(async (error) => {
    // The caller is told that the file was refused, so it must not be rolled out later.
    if (hasCode(error, 'Busy', 'IdTaken')) await forget(undefined);
    throw error;
  });
  if (isReported) await forget(wanted.appliedBy);
}

/** Catches up after a scheduler that stored a wanted spec and then failed, or a NATS that lost a queue. */
export async function keepPursuing(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  const orders = scheduler.wanted.mirror((wanted) => wanted.mayHave('order'));
  while (!signal.aborted) {
    for (const [cluster, mayHaveOrder] of (await orders.read()).entries) {
      if (!mayHaveOrder) continue;
      await pursue(scheduler, cluster).catch((error) =>
        scheduler.log.warn({ cluster }, `its wanted spec could not be queued: ${messageOf(error)}`),
      );
    }
    await sleep(lookMs, signal).catch(() => {});
  }
}
