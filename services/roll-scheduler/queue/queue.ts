import type { Report } from '../../../shared/contract/report.ts';
import { isUrgent, type RollRequest } from '../../../shared/contract/request.ts';
import { digestOfOrder, idTaken } from '../../../shared/contract/request-identity.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Roll } from '../operations/state.ts';
import { type Queue, queueOf, rollKey, type Scheduler } from '../storage.ts';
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
  request: RollRequest,
  pressing?: boolean,
): Promise<void> {
  const [id, repair] = [request.id, isUrgent(request)];
  await queues.change(cluster, ({ entries } = { entries: [] }) =>
    entries.some((entry) => entry.id === id)
      ? undefined
      : { entries: withEntry(entries, { id, repair, pressing }) },
  );
}

async function requireOwn(
  scheduler: Scheduler,
  holder: Roll | undefined,
  digest: string | undefined,
): Promise<void> {
  if (!holder?.digest || !digest || holder.digest === digest) return;
  // NATS may have lost the holder's place in the queue, and then nothing else would end it.
  await addEntry(scheduler, holder.cluster, holder.request);
  throw idTaken(holder.request.id);
}

/** Throws `IdTaken` if another request has the id. Returns whether this request has been reported. */
export async function checkId(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  asking: Asking,
): Promise<boolean> {
  // In this order, since the state goes only when the report is stored.
  const { value: holder } = await scheduler.rolls.get(rollKey(cluster, id));
  if (await isAnswered(scheduler, cluster, id, asking)) return true;
  await requireOwn(scheduler, holder, asking.digest);
  return false;
}

/** Queues a roll, unless the same request is queued or has been reported. Safe to repeat after a crash. */
export async function enqueue(
  scheduler: Scheduler,
  order: Pick<Roll, 'cluster' | 'host' | 'request' | 'spec' | 'restore'>,
  { pressing, storedAt }: Pick<Entry, 'pressing'> & Pick<Asking, 'storedAt'> = {},
): Promise<void> {
  const { cluster, request } = order;
  const { id } = request;
  const digest = digestOfOrder(order);
  const queued = await queueOf(scheduler, cluster);
  if (await checkId(scheduler, cluster, id, { request, digest, storedAt })) return;
  if (queued.some((entry) => entry.id === id)) return;
  if (queued.length >= longestQueue + (isUrgent(request) ? repairRoom : 0))
    throw new BatonError('Busy', `${cluster} already has ${queued.length} rolls queued`);

  const holder = await scheduler.rolls.change(rollKey(cluster, id), (known) =>
    known ? undefined : { ...order, digest, position: { step: 'queued' }, findings: {} },
  );
  await requireOwn(scheduler, holder, digest);
  // Before the queue is written, so that it cannot follow the roll's own first event.
  if (queued[0]) await publishEvent(scheduler, cluster, id, 'waiting', `queued behind roll ${queued[0].id}`);
  await addEntry(scheduler, cluster, request, pressing);
}

/**
 * Reports a well-formed request as refused. Another scheduler may be queueing the same one,
 * so whichever first writes the roll's state decides.
 */
export async function refuse(scheduler: Scheduler, request: RollRequest, report: Report): Promise<void> {
  const { cluster, id, requestDigest: digest } = report;
  if (await isReported(scheduler, cluster, id)) return;
  const refused: Roll = {
    cluster,
    host: '',
    request,
    digest,
    position: { step: 'done', report },
    findings: {},
  };
  const roll = await scheduler.rolls.change(rollKey(cluster, id), (known) => (known ? undefined : refused));
  if (roll?.position.step !== 'done' || roll.host)
    await addEntry(scheduler, cluster, roll?.request ?? request);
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
    request: { id },
    position,
  } = ended;
  if (position.step !== 'done' || !(await scheduler.rolls.swap(rollKey(cluster, id), revision, ended)))
    return false;
  await publishEvent(scheduler, cluster, id, 'done');
  await reportRoll(scheduler, ended, position.report);
  await dequeue(scheduler, cluster, id);
  return true;
}

export async function putUrgentFirst({ queues }: Scheduler, cluster: string): Promise<void> {
  const rank = ({ repair, pressing }: Entry): number => (repair ? 0 : pressing ? 1 : 2);
  await queues.change(
    cluster,
    (queue) => queue && { entries: queue.entries.toSorted((a, b) => rank(a) - rank(b)) },
  );
}
