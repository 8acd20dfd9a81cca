import { consume, type Delivery } from '../../shared/bus/streams.ts';
import { dnsLabel, rollId } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import type { Report } from '../../shared/contract/report.ts';
import { maxRequestBytes, type RollRequest, rollRequest } from '../../shared/contract/request.ts';
import { streams, subjects } from '../../shared/contract/subjects.ts';
import { BatonError, hasCode, messageOf } from '../../shared/errors.ts';
import { timestamp } from '../../shared/time.ts';
import { hostOf } from './hosts.ts';
import { publishReport } from './publish.ts';
import { enqueue } from './queue.ts';
import { rollKey, type Scheduler } from './storage.ts';

const longestEcho = 1024;

function decode(data: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(data));
  } catch {
    return undefined;
  }
}

/** A report for a request that cannot be queued, with as much of the request as is usable. */
function refusal(
  cluster: string,
  body: unknown,
  { sequence, storedAt }: Delivery,
  error: BatonError,
): Report {
  const fields: Record<string, unknown> = Object(body);
  const echo = (value: unknown): string | undefined =>
    typeof value === 'string' ? value.slice(0, longestEcho) : undefined;
  return {
    // A made id is the same at each delivery, so there is still only one report.
    id: rollId.safeParse(fields.id).data ?? `invalid-${sequence}-${storedAt.toString(36)}`,
    kind: echo(fields.kind) ?? 'unknown',
    cluster,
    outcome: 'refused',
    error: error.message,
    errorCode: error.code,
    requestedBy: echo(fields.requestedBy),
    reason: echo(fields.reason),
    doneAt: timestamp(),
  };
}

function requestIn(body: unknown, { data }: Delivery): RollRequest {
  try {
    if (data.length > maxRequestBytes)
      throw new Error(`a request may have ${maxRequestBytes} bytes, and this has ${data.length}`);
    if (body === undefined) throw new Error('the request is not JSON');
    return parseInput(rollRequest, body, 'BadRequest');
  } catch (error) {
    // Any other error would bring the message back for ever, and hold up all behind it.
    throw new BatonError('BadRequest', messageOf(error));
  }
}

async function take(scheduler: Scheduler, delivery: Delivery): Promise<void> {
  const named = delivery.subject.slice(subjects.request('').length);
  const body = decode(delivery.data);
  try {
    const request = requestIn(body, delivery);
    const cluster = parseInput(dnsLabel, named, 'UnknownCluster');
    await enqueue(scheduler, { cluster, host: await hostOf(scheduler, cluster), request });
  } catch (error) {
    if (!(error instanceof BatonError && hasCode(error, 'BadRequest', 'UnknownCluster', 'Busy'))) throw error;
    // The name goes back into a subject, where only plain characters are safe.
    const report = refusal(named.replace(/[^\w-]/g, '_').slice(0, 128), body, delivery, error);
    // If the id is that of a roll under way, the one report is that roll's.
    if ((await scheduler.rolls.get(rollKey(report.cluster, report.id))).value) return;
    scheduler.log.info({ cluster: report.cluster, roll: report.id }, `refused: ${error.message}`);
    await publishReport(scheduler, report);
  }
}

/** Copies each request to its cluster's queue, or refuses it. No acknowledgement waits for a roll. */
export function runIntake(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  return consume(scheduler.bus, { stream: streams.requests, name: 'roll-scheduler' }, signal, (delivery) =>
    take(scheduler, delivery),
  );
}
