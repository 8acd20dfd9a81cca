// A cluster's turn in a fleet roll of files: its file is applied, or it is pruned. Each part can be repeated.

import { lastStored } from '../../../shared/bus/streams.ts';
import type { FilesRequest } from '../../../shared/contract/files.ts';
import { type Report, report } from '../../../shared/contract/report.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import { BatonError, type Failure, hasCode } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { sleep } from '../../../shared/system/time.ts';
import { apply } from '../api/apply.ts';
import { stopCluster } from '../api/delete.ts';
import type { Caller } from '../api/perform.ts';
import { queueOf, type Scheduler } from '../storage.ts';
import { reasonOf } from './machine.ts';
import { requireTurn } from './staged.ts';
import type { Fleet, Member } from './state.ts';

const retryMs = 500;

async function act(
  scheduler: Scheduler,
  request: FilesRequest,
  { cluster, host, roll = '' }: Member,
  context: Caller,
): Promise<void> {
  const { spec } = await requireTurn(scheduler, cluster, request.id);
  const { requestedBy, roll: options } = request;
  if (!spec) return stopCluster(scheduler, { cluster, requestedBy }, context, reasonOf(request));
  const input = { allowDowngrade: false, repair: false, ...options, dryRun: false };
  await apply(
    scheduler,
    { ...input, spec, id: roll, placeOn: host, requestedBy },
    context,
    reasonOf(request),
  );
}

/** Resolves when the work is done, or its roll is queued. It rejects only if the fault is not the cluster's. */
export async function takeTurn(
  scheduler: Scheduler,
  { request, startedAt, login }: Fleet & { request: FilesRequest },
  member: Member,
  signal: AbortSignal,
): Promise<{ failure?: Failure }> {
  // Every scheduler makes the same call, so it leads to one operation.
  const call = `${member.roll} ${member.cluster} ${startedAt}`;
  const context = { call, fleet: request.id, login, signal, note: () => {} };
  const deadline = performance.now() + scheduler.config.bounds.hostSilence;
  for (;;) {
    try {
      await act(scheduler, request, member, context);
      return {};
    } catch (error) {
      signal.throwIfAborted();
      if (!scheduler.bus.connected || !(error instanceof BatonError)) throw error;
      // A host gets as long to come back as it does in a roll.
      if (!hasCode(error, 'Unreachable') || performance.now() > deadline)
        return { failure: { code: error.code, message: redact(error.message) } };
      await sleep(retryMs, signal);
    }
  }
}

async function reportOf({ bus }: Scheduler, cluster: string, id: string): Promise<Report | undefined> {
  const stored = await lastStored(bus, streams.reports, subjects.report(cluster, id));
  return stored === undefined ? undefined : report.parse(stored);
}

/** How a file's roll stands. A new encryption key takes two rolls, and the report is then the second's. */
export async function rollOfTurn(
  scheduler: Scheduler,
  { cluster, roll = '' }: Member,
): Promise<Report | 'queued' | 'none'> {
  // In this order, since the entry goes only when the report is stored.
  const isQueued = (await queueOf(scheduler, cluster)).some(({ id }) => id === roll);
  const first = await reportOf(scheduler, cluster, roll);
  if (!first) return isQueued ? 'queued' : 'none';
  if (first.outcome !== 'succeeded' || !first.followedBy) return first;
  return (await reportOf(scheduler, cluster, first.followedBy)) ?? 'queued';
}
