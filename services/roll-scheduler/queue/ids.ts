import { lastStored } from '../../../shared/bus/streams.ts';
import { report } from '../../../shared/contract/report.ts';
import {
  type Asked,
  answersAnother,
  idTaken,
  requireSameCluster,
} from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import { describeOn } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import type { Scheduler } from '../storage.ts';

export interface Asking extends Asked {
  /** When JetStream stored the request, in milliseconds since the epoch. */
  storedAt?: number;
}

/** Whether this very request has a report. It throws `IdTaken` if the id has the report of another. */
export async function isAnswered(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  asking: Asking,
): Promise<boolean> {
  const stored = await lastStored(scheduler.bus, streams.reports, subjects.report(cluster, id));
  const known = report.safeParse(stored).data;
  if (!known) return stored !== undefined;
  if (answersAnother(known, asking)) throw idTaken(id);
  // A message that is older than the report is only being delivered again.
  if ((asking.storedAt ?? Number.POSITIVE_INFINITY) > Date.parse(known.doneAt))
    await requireSameCluster(known, async () =>
      describeOn(scheduler, await hostOf(scheduler, cluster), cluster),
    );
  return true;
}
