import type { Stored } from '../../../shared/bus/consumer.ts';
import { readSubject } from '../../../shared/bus/logins.ts';
import { dnsLabel, rollId } from '../../../shared/contract/fields.ts';
import type { Signed } from '../../../shared/contract/login.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import type { Report } from '../../../shared/contract/report.ts';
import {
  decodeRequest,
  type RollRequest,
  rollRequest,
  salvageRequest,
} from '../../../shared/contract/request.ts';
import { askedIn } from '../../../shared/contract/request-identity.ts';
import { subjects } from '../../../shared/contract/subjects.ts';
import { type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { hostForRequest } from '../hosts/census.ts';
import type { Asking } from '../queue/ids.ts';
import { publishReport } from '../queue/publish.ts';
import { checkId, enqueueRequest, refuse } from '../queue/queue.ts';
import { refuseTaken } from '../queue/verdict.ts';
import { rollKey, type Scheduler } from '../storage.ts';

const longestEcho = 1024;
const mostDeliveries = 10;

/** A stored request, under the subject that it was published to. */
type Received = Signed<Stored>;

const clusterIn = ({ subject }: Stored): string => subject.slice(subjects.request('').length);

/** A report for a request that cannot be queued, with as much of the request as is usable. */
function refusal(
  { log }: Scheduler,
  stored: Received,
  fields: Record<string, unknown>,
  { code, message }: Failure,
): Report {
  const echo = (value: unknown): string | undefined =>
    typeof value === 'string' ? redact(value.slice(0, 4 * longestEcho)).slice(0, longestEcho) : undefined;
  // A made id is the same at each delivery, so there is still only one report.
  const id = rollId.safeParse(fields.id).data ?? `invalid-${stored.sequence}-${stored.storedAt.toString(36)}`;
  // The name goes back into a subject, where only plain characters are safe.
  const cluster = clusterIn(stored)
    .replace(/[^\w-]/g, '_')
    .slice(0, 128);
  log.info({ cluster, roll: id }, `refused: ${message}`);
  return {
    id,
    kind: echo(fields.kind) ?? 'unknown',
    cluster,
    outcome: 'refused',
    error: message,
    errorCode: code,
    login: stored.login,
    requestedBy: echo(fields.requestedBy),
    reason: echo(fields.reason),
    ...(typeof fields.version === 'string' && { asked: { version: echo(fields.version) } }),
    doneAt: timestamp(),
  };
}

/** Without parsing it, which may be what fails. */
async function giveUp(scheduler: Scheduler, stored: Received, deliveries: number): Promise<void> {
  const report = refusal(scheduler, stored, salvageRequest(stored.data), {
    code: 'Internal',
    message: `${deliveries - 1} tries to queue this request failed or crashed: see roll-scheduler's log`,
  });
  await refuse(scheduler, report).catch((error) =>
    hasCode(error, 'DamagedState') ? publishReport(scheduler, report) : Promise.reject(error),
  );
}

async function queueOrRefuse(scheduler: Scheduler, stored: Received, asking: Asking): Promise<void> {
  const { digest: requestDigest, storedAt } = asking;
  let order: { request: RollRequest; cluster: string };
  try {
    order = {
      request: parseInput(rollRequest, decodeRequest(stored.data), 'BadRequest'),
      cluster: parseInput(dnsLabel, clusterIn(stored), 'UnknownCluster'),
    };
  } catch (error) {
    const report = {
      ...refusal(scheduler, stored, salvageRequest(stored.data), failureOf(error)),
      requestDigest,
    };
    if (await checkId(scheduler, report.cluster, report.id, asking)) return;
    // If the id is that of a known roll, the one report is that roll's. NATS may have lost its place in the queue.
    const { value: known } = await scheduler.rolls.get(rollKey(report.cluster, report.id));
    return known ? refuse(scheduler, report) : publishReport(scheduler, report);
  }

  const { cluster, request } = order;
  try {
    await enqueueRequest(
      scheduler,
      {
        cluster,
        request: { ...request, login: stored.login },
        host: await hostForRequest(scheduler, cluster),
      },
      { storedAt },
    );
  } catch (error) {
    if (!hasCode(error, 'UnknownCluster', 'Busy', 'BadRequest')) throw error;
    if (await checkId(scheduler, cluster, request.id, asking)) return;
    await refuse(scheduler, {
      ...refusal(scheduler, stored, request, failureOf(error)),
      requestDigest,
    });
  }
}

/** Queues a request or reports it as refused. It can be repeated, also by two schedulers at once. */
export async function take(scheduler: Scheduler, message: Stored, deliveries: number): Promise<void> {
  const stored = { ...message, login: scheduler.soleLogin, ...readSubject(message.subject) };
  // A roller can have a consumer of its own deliver an event or a report here, which keeps its subject.
  if (!stored.subject.startsWith(subjects.request(''))) return;
  if (deliveries > mostDeliveries) return giveUp(scheduler, stored, deliveries);
  const asking = { ...askedIn(stored.data), storedAt: stored.storedAt };
  try {
    await queueOrRefuse(scheduler, stored, asking);
  } catch (error) {
    if (!hasCode(error, 'IdTaken')) throw error;
    const failure = failureOf(error);
    const asker = refusal(scheduler, stored, asking.request ?? salvageRequest(stored.data), failure);
    await refuseTaken(
      scheduler,
      { ...asker, requestedAt: asking.request?.requestedAt },
      asking.digest,
      failure,
    );
  }
}
