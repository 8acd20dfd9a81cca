import { openHost } from '../../../shared/control-plane/host.ts';
import { stopStack } from '../../../shared/control-plane/members/stop.ts';
import { readRecord, recordedClusters } from '../../../shared/host/record.ts';
import type { ServiceContext } from '../../../shared/service/service.ts';
import { discardRehearsal, leftRehearsals } from '../rehearsal/stage.ts';
import { Cluster } from './cluster.ts';

/**
 * Stops every member on the host, and leaves each record so that the next slot-placer boots it.
 * The caller holds slot-placer's lock. Returns what went wrong, cluster by cluster.
 */
export async function haltClusters(
  context: Pick<ServiceContext, 'layout' | 'config' | 'log'>,
): Promise<unknown[]> {
  const host = openHost(context);
  const halts = recordedClusters(host.layout).map(async (name) =>
    stopStack(new Cluster(host, readRecord(host.layout, name)), { closeFront: false }),
  );
  halts.push(...leftRehearsals(host).map((name) => discardRehearsal(host, name)));
  return (await Promise.allSettled(halts)).flatMap((halt) =>
    halt.status === 'rejected' ? [halt.reason] : [],
  );
}
