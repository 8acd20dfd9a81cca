// The last look at a report before it is stored for good.

import { tellSubscribers } from '../../../shared/bus/tell.ts';
import type { Ending } from '../../../shared/contract/host.ts';
import { isLifeCycle } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { idTaken, refusalId } from '../../../shared/contract/request-identity.ts';
import { subjects } from '../../../shared/contract/subjects.ts';
import { type Failure, failureOf, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { askHost } from '../hosts/calls.ts';
import { hasMoreLegs, hostRollId } from '../operations/legs.ts';
import { endAs } from '../operations/moves.ts';
import { shownOf } from '../operations/orders.ts';
import type { Roll } from '../operations/state.ts';
import { queueOf, type Scheduler, worldOf } from '../storage.ts';
import { isReported, publishReport } from './publish.ts';
import { noteEnd } from './wanted.ts';

/** More rolls of one request than a record remembers. */
const mostTurns = 32;

/** The subject of a taken id is its owner's, so the refusal is stored under an id of its own. */
export async function refuseTaken(
  scheduler: Scheduler,
  asker: Pick<Report, 'id' | 'kind' | 'cluster' | 'login' | 'requestedAt' | 'requestedBy' | 'reason'>,
  requestDigest: string,
  { code, message }: Failure,
): Promise<void> {
  const { id, kind, cluster, login, requestedAt, requestedBy, reason } = asker;
  const report: Report = {
    id: refusalId(id, requestDigest),
    kind,
    cluster,
    outcome: 'refused',
    error: message,
    errorCode: code,
    login,
    requestedAt,
    requestedBy,
    reason,
    takenId: id,
    requestDigest,
    doneAt: timestamp(),
  };
  await publishReport(scheduler, report);
  // The sender may be listening there. While the owner runs, so is the owner's sender, who must not hear this.
  if (await isReported(scheduler, cluster, id))
    await tellSubscribers(scheduler.bus, subjects.report(cluster, id), report);
}

/** `refused` says that nothing was started. If NATS has lost data, only the host knows whether that is so. */
async function checkRefusal(scheduler: Scheduler, roll: Roll, report: Report): Promise<Report> {
  const { cluster, host, operation } = roll;
  const unknown = (why: string): Report => ({
    ...report,
    outcome: 'failed',
    error: `${report.error}. NATS has lost data, and ${why}: \`baton status ${cluster}\` shows what serves`,
  });
  const laterIds = Array.from({ length: mostTurns }, (_, turn) => hostRollId({ operation, turn: turn + 1 }));
  // Another request's own id may look like that of a later roll of this one.
  const isOwn = (id: string, ending?: Ending): boolean =>
    id === operation.id ||
    (laterIds.includes(id) && (!ending || ending.findings.requestDigest === roll.digest));
  try {
    const [first, ...more] = (await askHost(scheduler, host, ['slot-placer', 'history'], { cluster })).filter(
      ({ id, ending }) => isOwn(id, ending) && ending?.outcome !== 'refused',
    );
    if (!first) return report;
    if (!first.ending || more.length > 0 || hasMoreLegs(operation, first.ending.findings))
      return unknown(`host ${host} had begun this roll before that`);
    const { position } = endAs({ ...roll, findings: {} }, first.ending, undefined, worldOf(scheduler));
    return position.step === 'done' ? position.report : report;
  } catch (error) {
    if (!scheduler.bus.connected) throw error;
    const isInDoubt =
      !hasCode(error, 'UnknownCluster') && (await scheduler.index.get(cluster)).value?.recalled;
    return isInDoubt
      ? unknown(`it is unknown whether this roll ran before that (${messageOf(error)})`)
      : report;
  }
}

/** Stores the report of a roll that has ended. */
export async function reportRoll(scheduler: Scheduler, roll: Roll, own: Report): Promise<void> {
  const mayHaveRun =
    own.outcome === 'refused' && own.errorCode !== 'BadRequest' && roll.host && !isLifeCycle(roll.operation);
  const entry = (await queueOf(scheduler, roll.cluster)).find(({ id }) => id === own.id);
  const report = {
    ...(mayHaveRun ? await checkRefusal(scheduler, roll, own) : own),
    decisions: own.decisions ?? entry?.decisions?.map(shownOf),
  };
  await noteEnd(scheduler, roll, report);
  const { digest } = roll;
  const { requestDigest = digest } = report;
  if (!digest || requestDigest === digest) return publishReport(scheduler, { ...report, requestDigest });

  // NATS had forgotten the id, and the host has answered with the ending of another request.
  await refuseTaken(scheduler, own, digest, failureOf(idTaken(own.id)));
  const { action, asked, generation, login, decisions, requestedAt, requestedBy, reason, ...ending } = report;
  await publishReport(scheduler, { ...ending, kind: report.service ? 'link' : 'cluster' });
}
