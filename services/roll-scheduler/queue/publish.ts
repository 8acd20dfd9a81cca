import { lastStored, store, storeOnce } from '../../../shared/bus/streams.ts';
import type { Phase, RollEvent } from '../../../shared/contract/event.ts';
import type { Intent } from '../../../shared/contract/intent.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Scheduler } from '../storage.ts';

/** Events are for those who watch. A roll does not stop for want of one. */
export async function publishEvent(
  { bus, log }: Scheduler,
  cluster: string,
  id: string,
  phase: Phase,
  reason?: string,
  intent?: Intent,
): Promise<void> {
  const event: RollEvent = { id, cluster, phase, at: timestamp(), reason, intent };
  log.info({ cluster, roll: id, phase, reason }, phase);
  await store(bus, subjects.event(cluster, id), event).catch((error) =>
    log.warn({ cluster, roll: id }, `an event was lost: ${messageOf(error)}`),
  );
}

/** Stores a roll's report, unless it has one. */
export async function publishReport({ bus, meter }: Scheduler, report: Report): Promise<void> {
  const isNew = await storeOnce(bus, subjects.report(report.cluster, report.id), report);
  // The metrics count rolls, and an alert on them must not fire for a mistake in a new cluster's file.
  if (isNew && !['create', 'delete', 'revoke'].includes(report.action ?? '')) meter?.reported(report.outcome);
}

export async function isReported({ bus }: Scheduler, cluster: string, id: string): Promise<boolean> {
  return (await lastStored(bus, streams.reports, subjects.report(cluster, id))) !== undefined;
}
