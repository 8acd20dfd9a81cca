// Runs the first operation of a cluster's queue: the driver, with JetStream as its store and NATS as its transport.

import { isLifeCycle, optionsOf, rekeyingAfter } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import { BatonError, type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { requireTurn } from '../fleet/staged.ts';
import { askHost } from '../hosts/calls.ts';
import { findHost } from '../hosts/census.ts';
import { indexAfter, indexBefore } from '../hosts/index-updates.ts';
import { answeringHost, noteLineup } from '../hosts/replicas.ts';
import { drive, type Surroundings } from '../operations/drive.ts';
import { finish, lost } from '../operations/moves.ts';
import type { Roll } from '../operations/state.ts';
import { rollKey, type Scheduler, worldOf } from '../storage.ts';
import { ordersFor } from './orders.ts';
import { isReported, publishEvent } from './publish.ts';
import { dequeue, enqueue, enqueueRequest, putUrgentFirst, withdrawEach } from './queue.ts';
import { reportRoll } from './verdict.ts';

function transport(scheduler: Scheduler): Surroundings['send'] {
  return async (roll, { host = roll.host, service, verb, input, delayMs: _, ...limits }, signal, onNote) => {
    try {
      // The step that made the command has checked its verb and input against the contract.
      const options = { ...limits, signal, onNote };
      return {
        ok: true,
        output: await askHost(scheduler, host, [service, verb as never], input as never, options),
      };
    } catch (error) {
      signal.throwIfAborted();
      // Our own loss of NATS says nothing about the host. The roll resumes when NATS is back.
      if (!scheduler.bus.connected) throw error;
      return { ok: false, failure: failureOf(error) };
    }
  };
}

async function queueSequel(
  scheduler: Scheduler,
  { cluster, host, operation }: Roll,
  id: string,
): Promise<void> {
  const { watch, now, force } = optionsOf(operation);
  const { login, requestedBy } = operation;
  const asker = { id, login, requestedBy, reason: `completes roll ${operation.id}` };
  const request = { ...asker, kind: 'cluster', idleBound: '0s', watch, now, force } as const;
  const rekeying = rekeyingAfter(operation, id);
  const queued =
    operation.kind === 'restore' || operation.kind === 'recreate'
      ? enqueue(scheduler, { cluster, host, operation: rekeying, digest: digestOfOperation(rekeying) })
      : enqueueRequest(scheduler, { cluster, host, request });
  // If it cannot be queued, the next roll does the same, or the status shows the open rotation.
  await queued.catch((error) => (hasCode(error, 'Busy', 'IdTaken') ? undefined : Promise.reject(error)));
}

/** What must follow from an operation's end. It comes before the report, since a crash after that would not return here. */
async function followUp(scheduler: Scheduler, roll: Roll, report: Report): Promise<void> {
  const { cluster, operation } = roll;
  if (report.followedBy) await queueSequel(scheduler, roll, report.followedBy);
  await indexAfter(scheduler, roll, report);
  if (operation.kind !== 'delete' || report.outcome !== 'succeeded') return;
  // The rolls that were waiting must not run on the next cluster of this name.
  const failure: Failure = {
    code: operation.purge ? 'UnknownCluster' : 'ClusterDeleted',
    message: `${cluster} was deleted before this roll started`,
  };
  await withdrawEach(scheduler, cluster, (queued) =>
    isLifeCycle(queued.operation) ? undefined : finish(queued, 'refused', failure, worldOf(scheduler)),
  );
}

/** A scheduler that has stalled may queue a create or a prune long after something has taken the place of its turn. */
async function refuseLostTurn(scheduler: Scheduler, roll: Roll): Promise<Roll> {
  const { cluster, operation, position } = roll;
  if (position.step !== 'queued' || !('fleet' in operation && operation.fleet)) return roll;
  try {
    await requireTurn(scheduler, cluster, operation.fleet);
    return roll;
  } catch (error) {
    if (!hasCode(error, 'Superseded')) throw error;
    return finish(roll, 'refused', failureOf(error), worldOf(scheduler));
  }
}

/** Returns when the operation is reported, or has let an urgent one go first. */
export async function runFirst(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  signal: AbortSignal,
  onChange: (listener: () => void) => void,
): Promise<void> {
  const { rolls } = scheduler;
  const key = rollKey(cluster, id);
  let { value: stored, revision } = await rolls.get(key);
  if (await isReported(scheduler, cluster, id)) return dequeue(scheduler, cluster, id);
  stored ??= lost(cluster, id, (await findHost(scheduler, cluster)) ?? 'unknown', worldOf(scheduler));

  const timePhase = isLifeCycle(stored.operation) ? undefined : scheduler.meter?.phaseTimer();
  let notedEpoch: number | undefined;
  const around: Surroundings = {
    bounds: scheduler.config.bounds,
    async save(roll) {
      const next = await rolls.swap(key, revision, roll);
      if (next === undefined) throw new BatonError('Fenced', `another scheduler has taken over roll ${id}`);
      revision = next;
      const { lineup, home = roll.host } = roll.tour ?? {};
      if (lineup && lineup.epoch !== notedEpoch) await noteLineup(scheduler, cluster, lineup, home);
      notedEpoch = lineup?.epoch;
    },
    send: transport(scheduler),
    publish(phase, reason) {
      timePhase?.(phase);
      return publishEvent(scheduler, cluster, id, phase, reason);
    },
    queue: {
      home: () => answeringHost(scheduler, cluster),
      orders: (roll, world) => ordersFor(scheduler, roll, world),
      onChange,
    },
  };
  const first = await indexBefore(scheduler, await refuseLostTurn(scheduler, stored));
  const roll = await drive(around, first, signal);
  if (roll.position.step !== 'done') return putUrgentFirst(scheduler, cluster);
  await followUp(scheduler, roll, roll.position.report);
  await reportRoll(scheduler, roll, roll.position.report);
  await dequeue(scheduler, cluster, id);
}
