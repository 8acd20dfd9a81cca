import { replicasIn } from '../../../shared/contract/lineup.ts';
import type { Signed } from '../../../shared/contract/login.ts';
import { ownLogin } from '../../../shared/contract/login.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import { renewBeforeMs } from '../../../shared/host/certificates.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { sleep, timestamp } from '../../../shared/system/time.ts';
import type { Description } from '../hosts/calls.ts';
import { describeOn } from '../hosts/calls.ts';
import { answeringHost } from '../hosts/replicas.ts';
import { enqueueRequest } from '../queue/queue.ts';
import { queueOf, type Scheduler } from '../storage.ts';

/** This near to their expiry, a renewal heeds no window and no advisory check. */
const urgentMs = 7 * 24 * 3.6e6;
const firstLookMs = 60_000;

/** Each replica has certificates of its own, and a roll that has reached only some of them leaves the others' old. */
export async function firstExpiry(
  scheduler: Scheduler,
  cluster: string,
  host: string,
  own: Description,
): Promise<string | undefined> {
  const others = replicasIn(own.lineup, 'serving').filter((each) => each.host !== host);
  const theirs = await Promise.all(
    others.map((each) => describeOn(scheduler, each.host, cluster).catch(() => undefined)),
  );
  return [own, ...theirs].flatMap((each) => each?.certificates?.expireAt ?? []).sort()[0];
}

async function renewIfDue(scheduler: Scheduler, cluster: string): Promise<void> {
  const host = await answeringHost(scheduler, cluster);
  if (!host) return;
  const own = await describeOn(scheduler, host, cluster);
  const expireAt = await firstExpiry(scheduler, cluster, host, own);
  const leftMs = Date.parse(expireAt ?? '') - Date.now();
  if (own.state !== 'running' || !(leftMs < renewBeforeMs)) return;
  const pressing = leftMs < urgentMs;
  // A server whose certificate has expired answers nobody.
  const repair = leftMs <= 0;
  const queued = await queueOf(scheduler, cluster);
  // Any roll renews them, but not every roll starts in time.
  if (queued.some((entry) => (repair ? entry.repair : !pressing || entry.pressing))) return;
  const request: Signed<RollRequest> = {
    // The id makes it one try a day, however many schedulers look.
    id: `renew-${timestamp().slice(0, 10)}${repair ? '-repair' : pressing ? '-now' : ''}`,
    kind: 'cluster',
    ...(pressing && { now: true, force: true }),
    ...(repair && { repair }),
    login: ownLogin,
    requestedBy: 'baton',
    reason: `certificates expire at ${expireAt}`,
  };
  await enqueueRequest(scheduler, { cluster, host, request }, { pressing });
}

/** Starts a roll for each cluster whose certificates are near their expiry, if no other is coming. */
export async function keepCertificates(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  const { renewalCheck } = scheduler.config.bounds;
  for (let pauseMs = Math.min(firstLookMs, renewalCheck); ; pauseMs = renewalCheck) {
    await sleep(pauseMs, signal).catch(() => {});
    if (signal.aborted) return;
    for (const cluster of await scheduler.index.keys()) {
      await renewIfDue(scheduler, cluster).catch((error) =>
        scheduler.log.warn({ cluster }, `its certificates could not be checked: ${messageOf(error)}`),
      );
    }
  }
}
