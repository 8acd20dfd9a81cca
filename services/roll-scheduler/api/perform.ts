// Runs the operations whose caller waits for the result: create, recreate and delete.

import { lastStored } from '../../../shared/bus/streams.ts';
import { rollEvent } from '../../../shared/contract/event.ts';
import type { Origin } from '../../../shared/contract/operation.ts';
import { newRollId, type OperationOf } from '../../../shared/contract/operation.ts';
import { type Report, report, requireSuccess } from '../../../shared/contract/report.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { enqueue } from '../queue/queue.ts';
import { queueOf, type Scheduler } from '../storage.ts';

const lookMs = 100;

/** A call, or a cluster's turn in the fleet roll of files that `fleet` names. */
export type Caller = CallContext & { fleet?: string };

/** Several schedulers can each hear the same call. They all derive this id, so the call leads to one operation. */
export function idFor(verb: string, { call = newRollId() }: CallContext): string {
  return `${verb}-${digestOf(call).slice(-12)}`;
}

/** Who has asked for the operation that a call leads to, and why. */
export function originFor(
  verb: string,
  context: CallContext,
  requestedBy: string | undefined,
  reason: string | undefined,
): Origin {
  return { id: idFor(verb, context), login: context.login, requestedBy, reason };
}

/** Waits while an operation is queued, and passes on its progress. It throws if that fails, and gives undefined if there is none. */
export async function awaitOperation(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  { signal, note }: CallContext,
): Promise<Report | undefined> {
  const { bus } = scheduler;
  while ((await queueOf(scheduler, cluster)).some((entry) => entry.id === id)) {
    const event = rollEvent.safeParse(
      await lastStored(bus, streams.events, subjects.event(cluster, id)),
    ).data;
    if (event?.reason) note(event.reason);
    await sleep(lookMs, signal);
  }
  const stored = await lastStored(bus, streams.reports, subjects.report(cluster, id));
  return stored === undefined ? undefined : requireSuccess(report.parse(stored));
}

export async function perform(
  scheduler: Scheduler,
  { cluster, host }: { cluster: string; host: string },
  operation: OperationOf<'create' | 'recreate' | 'delete'>,
  context: CallContext,
): Promise<Report> {
  // The id is taken if another scheduler has heard this call too, and found the cluster a little different.
  await enqueue(scheduler, { cluster, host, operation, digest: digestOfOperation(operation) }).catch(
    (error) => hasCode(error, 'IdTaken') || Promise.reject(error),
  );
  const ended = await awaitOperation(scheduler, cluster, operation.id, context);
  if (ended) return ended;
  throw new BatonError(
    'DamagedState',
    `NATS has lost data, so it is unknown how this ${operation.kind} ended: \`baton status ${cluster}\` shows what serves`,
  );
}
