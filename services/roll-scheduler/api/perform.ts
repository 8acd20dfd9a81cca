import { lastStored } from '../../../shared/bus/streams.ts';
import { rollEvent } from '../../../shared/contract/event.ts';
import type { OperationOf } from '../../../shared/contract/operation.ts';
import { type Report, report, requireSuccess } from '../../../shared/contract/report.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { enqueue } from '../queue/queue.ts';
import { queuedRolls, queueOf, type Scheduler } from '../storage.ts';

const lookMs = 100;

/** Queues an operation that its caller waits for, passes on its progress, and throws unless it succeeds. */
export async function perform(
  scheduler: Scheduler,
  { cluster, host }: { cluster: string; host: string },
  operation: OperationOf<'create' | 'recreate' | 'delete'>,
  { signal, note }: CallContext,
): Promise<Report> {
  const { bus } = scheduler;
  const digest = digestOfOperation(operation);
  // A call is made again when its scheduler dies. It then waits for the operation that it queued the first time.
  const latest = (await queuedRolls(scheduler, cluster, ({ repair }) => repair)).at(-1);
  const isRepeat = latest?.digest === digest && latest.host === host && latest.position.step !== 'done';
  const { id } = isRepeat ? latest.operation : operation;
  if (!isRepeat) await enqueue(scheduler, { cluster, host, operation, digest });

  while ((await queueOf(scheduler, cluster)).some((entry) => entry.id === id)) {
    const event = rollEvent.safeParse(
      await lastStored(bus, streams.events, subjects.event(cluster, id)),
    ).data;
    if (event?.reason) note(event.reason);
    await sleep(lookMs, signal);
  }
  const stored = await lastStored(bus, streams.reports, subjects.report(cluster, id));
  if (stored) return requireSuccess(report.parse(stored));
  throw new BatonError(
    'DamagedState',
    `NATS has lost data, so it is unknown how this ${operation.kind} ended: \`baton status ${cluster}\` shows what serves`,
  );
}
