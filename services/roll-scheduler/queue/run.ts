import type { Report } from '../../../shared/contract/report.ts';
import { BatonError, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { askHost } from '../hosts/calls.ts';
import { findHost } from '../hosts/census.ts';
import { advance, type Command, goOn, phaseOf, type Result, resume } from '../operations/machine.ts';
import { lost } from '../operations/moves.ts';
import type { Roll } from '../operations/state.ts';
import { isSteerable, steer } from '../operations/steer.ts';
import type { World } from '../operations/step.ts';
import { indexedHost, rollKey, type Scheduler } from '../storage.ts';
import { ordersFor } from './orders.ts';
import { isReported, publishEvent } from './publish.ts';
import { dequeue, enqueue, putUrgentFirst } from './queue.ts';
import { reportRoll } from './verdict.ts';

async function send(
  scheduler: Scheduler,
  roll: Roll,
  command: Command,
  signal: AbortSignal,
): Promise<Result> {
  const { service, verb, input, delayMs, ...limits } = command;
  if (delayMs > 0) await sleep(delayMs, signal);
  const onNote = (note: string): void =>
    void publishEvent(scheduler, roll.cluster, roll.request.id, phaseOf(roll), note);
  try {
    // The step that made the command has checked its verb and input against the contract.
    return {
      ok: true,
      output: await askHost(scheduler, roll.host, [service, verb as never], input as never, {
        ...limits,
        signal,
        onNote,
      }),
    };
  } catch (error) {
    signal.throwIfAborted();
    // Our own loss of NATS says nothing about the host. The roll resumes when NATS is back.
    if (!scheduler.bus.connected) throw error;
    return { ok: false, failure: failureOf(error) };
  }
}

async function queueSequel(
  scheduler: Scheduler,
  { cluster, host, request }: Roll,
  { followedBy }: Report,
): Promise<void> {
  if (!followedBy) return;
  const { watch, now, force, requestedBy } = request;
  const reason = `completes roll ${request.id}`;
  await enqueue(scheduler, {
    cluster,
    host,
    request: { id: followedBy, kind: 'cluster', idleBound: '0s', watch, now, force, requestedBy, reason },
  }).catch(
    // If it cannot be queued, the next roll does the same.
    (error) => (hasCode(error, 'Busy', 'IdTaken') ? undefined : Promise.reject(error)),
  );
}

/** The one loop of a roll: persist the state, then act. It returns when the roll is reported, or has yielded. */
export async function drive(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  signal: AbortSignal,
  onQueueChange: (listener: (() => void) | undefined) => void,
): Promise<void> {
  const { rolls, config } = scheduler;
  const key = rollKey(cluster, id);
  const world = (): World => ({ now: Date.now(), bounds: config.bounds });
  let { value: stored, revision } = await rolls.get(key);
  if (await isReported(scheduler, cluster, id)) return dequeue(scheduler, cluster, id);
  stored ??= lost(cluster, id, (await findHost(scheduler, cluster)) ?? 'unknown', world());

  let announced = '';
  const timePhase = scheduler.meter?.phaseTimer();
  async function save(roll: Roll): Promise<void> {
    const next = await rolls.swap(key, revision, roll);
    if (next === undefined) throw new BatonError('Fenced', `another scheduler has taken over roll ${id}`);
    revision = next;
  }
  async function persist(roll: Roll): Promise<void> {
    await save(roll);
    timePhase?.(phaseOf(roll));
    const news = `${phaseOf(roll)} ${roll.reason}`;
    if (news !== announced) await publishEvent(scheduler, cluster, id, phaseOf(roll), roll.reason);
    announced = news;
  }

  // Counted before anything looks at the roll, in case that is what crashes.
  stored = { ...stored, resumptions: (stored.resumptions ?? 0) + 1 };
  await save(stored);
  let { roll, command } = resume(stored, world());
  while (command) {
    // The cluster may have been recovered on another host while the roll waited.
    if (phaseOf(roll) === 'waiting')
      roll = { ...roll, host: (await indexedHost(scheduler, cluster)) ?? roll.host };
    const now = roll;
    const steered = async (): Promise<Roll | undefined> =>
      steer(now, await ordersFor(scheduler, now, world()), world());
    // An order also ends the wait for a command, which may be long.
    const wait = new AbortController();
    const hear = (): void =>
      void steered().then(
        (changed) => changed && wait.abort(),
        () => {},
      );
    onQueueChange(isSteerable(now) ? hear : undefined);
    const turned = isSteerable(now) && (await steered());
    if (turned && turned.position.step === 'queued') {
      await persist(turned);
      return putUrgentFirst(scheduler, cluster);
    }
    if (turned) {
      ({ roll, command } = goOn(turned, world()));
      continue;
    }
    await persist(roll);
    const stop = (): void => wait.abort(signal.reason);
    signal.addEventListener('abort', stop);
    if (signal.aborted) stop();
    const result: Result | undefined = await send(scheduler, roll, command, wait.signal)
      .catch((error) => (wait.signal.aborted && !signal.aborted ? undefined : Promise.reject(error)))
      .finally(() => signal.removeEventListener('abort', stop));
    if (result) ({ roll, command } = advance(roll, result, world()));
  }
  await persist(roll);
  if (roll.position.step === 'done') {
    // First, since a crash after the report would not come back here.
    await queueSequel(scheduler, roll, roll.position.report);
    await reportRoll(scheduler, roll, roll.position.report);
  }
  await dequeue(scheduler, cluster, id);
}
