import type { Signed } from '../../../shared/contract/login.ts';
import { isUrgent, type Operation, operationFor } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import { digestOfRequest, idTaken } from '../../../shared/contract/request-identity.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { intentOf } from '../operations/intent.ts';
import { goOn } from '../operations/machine.ts';
import { type Roll, restartFor } from '../operations/state.ts';
import { type Queue, queueOf, rollKey, type Scheduler, worldOf } from '../storage.ts';
import { type Asking, isAnswered } from './ids.ts';
import { isReported, publishEvent, publishReport } from './publish.ts';
import { reportRoll } from './verdict.ts';

const longestQueue = 1000;
/** Repairs get in when the queue is full, up to this many more. */
const repairRoom = 100;

type Entry = Queue['entries'][number];

/** A repair goes behind the roll under way and other repairs, and ahead of the rest. */
export function withEntry(entries: Entry[], entry: Entry): Entry[] {
  const ordinary = entries.findIndex(({ repair }, index) => index > 0 && !repair);
  return entries.toSpliced(entry.repair && ordinary > 0 ? ordinary : entries.length, 0, entry);
}

async function addEntry(
  { queues }: Scheduler,
  cluster: string,
  operation: Operation,
  pressing?: boolean,
): Promise<void> {
  const [id, repair] = [operation.id, isUrgent(operation)];
  await queues.change(cluster, ({ entries } = { entries: [] }) =>
    entries.some((entry) => entry.id === id)
      ? undefined
      : { entries: withEntry(entries, { id, repair, pressing }) },
  );
}

async function requireOwn(
  scheduler: Scheduler,
  owner: Roll | undefined,
  digest: string | undefined,
): Promise<void> {
  if (!owner?.digest || !digest || owner.digest === digest) return;
  // NATS may have lost the owner's place in the queue, and then nothing else would end it.
  await addEntry(scheduler, owner.cluster, owner.operation);
  throw idTaken(owner.operation.id);
}

/** Throws `IdTaken` if another request has the id. Returns whether this request has been reported. */
export async function checkId(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  asking: Asking,
): Promise<boolean> {
  // In this order, since the state goes only when the report is stored.
  const { value: owner } = await scheduler.rolls.get(rollKey(cluster, id));
  if (await isAnswered(scheduler, cluster, id, asking)) return true;
  await requireOwn(scheduler, owner, asking.digest);
  return false;
}

type Extras = Pick<Entry, 'pressing'> & Pick<Asking, 'storedAt' | 'request'>;

/** Queues an operation, unless it is queued already. Returns whether it has a report. Safe to repeat after a crash. */
export async function enqueue(
  scheduler: Scheduler,
  order: Pick<Roll, 'cluster' | 'host' | 'operation'> & { digest: string },
  { pressing, ...asking }: Extras = {},
): Promise<boolean> {
  const { cluster, operation, digest } = order;
  const { id } = operation;
  const queued = await queueOf(scheduler, cluster);
  if (await checkId(scheduler, cluster, id, { ...asking, digest })) return true;
  if (queued.some((entry) => entry.id === id)) return false;
  if (queued.length >= longestQueue + (isUrgent(operation) ? repairRoom : 0))
    throw new BatonError('Busy', `${cluster} already has ${queued.length} rolls queued`);

  const owner = await scheduler.rolls.change(rollKey(cluster, id), (known) =>
    known ? undefined : { ...order, position: { step: 'queued' }, findings: {} },
  );
  await requireOwn(scheduler, owner, digest);
  // Before the queue is written, so that it cannot follow the roll's own first event.
  if (queued[0])
    await publishEvent(
      scheduler,
      cluster,
      id,
      'waiting',
      `queued behind roll ${queued[0].id}`,
      intentOf(operation),
    );
  await addEntry(scheduler, cluster, operation, pressing);
  return false;
}

export async function enqueueRequest(
  scheduler: Scheduler,
  { cluster, host, request }: { cluster: string; host: string; request: Signed<RollRequest> },
  extras: Extras = {},
): Promise<void> {
  const order = { cluster, host, operation: operationFor(request), digest: digestOfRequest(request) };
  await enqueue(scheduler, order, { ...extras, request });
}

/**
 * Reports a well-formed request as refused. Another scheduler may be queueing the same one,
 * so whichever first writes the roll's state decides.
 */
export async function refuse(scheduler: Scheduler, report: Report): Promise<void> {
  const { cluster, id, requestDigest: digest } = report;
  if (await isReported(scheduler, cluster, id)) return;
  const refused: Roll = {
    cluster,
    host: '',
    operation: restartFor(report),
    digest,
    position: { step: 'done', report },
    findings: {},
  };
  const roll = await scheduler.rolls.change(rollKey(cluster, id), (known) => (known ? undefined : refused));
  if (roll?.position.step !== 'done' || roll.host)
    await addEntry(scheduler, cluster, (roll ?? refused).operation);
  else {
    await publishReport(scheduler, roll.position.report);
    await scheduler.rolls.delete(rollKey(cluster, id));
  }
  await requireOwn(scheduler, roll, digest);
}

export async function dequeue({ queues, rolls }: Scheduler, cluster: string, id: string): Promise<void> {
  await rolls.delete(rollKey(cluster, id));
  await queues.change(
    cluster,
    (queue) => queue && { entries: queue.entries.filter((entry) => entry.id !== id) },
  );
}

/** Reports and removes a roll that has ended behind another, unless that has just become its turn. */
export async function withdraw(scheduler: Scheduler, ended: Roll, revision: number): Promise<boolean> {
  const {
    cluster,
    operation: { id },
    position,
  } = ended;
  if (position.step !== 'done' || !(await scheduler.rolls.swap(rollKey(cluster, id), revision, ended)))
    return false;
  await publishEvent(scheduler, cluster, id, 'done');
  await reportRoll(scheduler, ended, position.report);
  await dequeue(scheduler, cluster, id);
  return true;
}

/** Withdraws each operation behind the first for which `end` gives a last state. */
export async function withdrawEach(
  scheduler: Scheduler,
  cluster: string,
  end: (queued: Roll) => Roll | undefined,
): Promise<void> {
  for (const { id } of (await queueOf(scheduler, cluster)).slice(1)) {
    const { value, revision } = await scheduler.rolls.get(rollKey(cluster, id));
    const ended = value?.position.step === 'queued' && end(value);
    if (ended) await withdraw(scheduler, goOn(ended, worldOf(scheduler)).roll, revision);
  }
}

export async function putUrgentFirst({ queues }: Scheduler, cluster: string): Promise<void> {
  const rank = ({ repair, pressing }: Entry): number => (repair ? 0 : pressing ? 1 : 2);
  await queues.change(
    cluster,
    (queue) => queue && { entries: queue.entries.toSorted((a, b) => rank(a) - rank(b)) },
  );
}
