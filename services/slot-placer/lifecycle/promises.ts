// What this host has promised to the limits of its clusters.
import { availableParallelism, totalmem } from 'node:os';
import { type Capacity, capacityOf, shortfall } from '../../../shared/contract/capacity.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Resources } from '../../../shared/contract/resources.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import type { Layout } from '../../../shared/host/layout.ts';
import { hostName } from '../../../shared/host/name.ts';
import { ownReplica } from '../../../shared/host/record/replicas.ts';
import { readRecord, recordedClusters, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';

const noCgroups =
  'its runner has no cgroups: run Baton under systemd with `baton host install`, or remove `resources`';

/** A cluster that runs no member here has been promised nothing. */
function promisedTo(layout: Layout, cluster: string): Resources | undefined {
  try {
    const record = readRecord(layout, cluster);
    const isOnlyAFront = record.replica && (ownReplica(record)?.state ?? 'former') === 'former';
    return record.state === 'stopped' || isOnlyAFront ? undefined : slotOf(record).spec.resources;
  } catch {
    // One cluster's damaged record is no reason to refuse another.
    return undefined;
  }
}

export function hostCapacity({ layout, runner: { limiter } }: Host, without?: string): Capacity {
  const total = {
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
    milliCpus: availableParallelism() * 1000,
  };
  const counted = recordedClusters(layout).filter((name) => name !== without);
  const [memory, cpu] = limiter
    ? [limiter.obstacle('memory'), limiter.obstacle('cpu')]
    : [noCgroups, noCgroups];
  return {
    ...capacityOf(
      total,
      counted.map((name) => promisedTo(layout, name)),
    ),
    ...((memory || cpu) && { cannotLimit: { memory, cpu } }),
  };
}

/** Refuses limits that this host cannot enforce, or that exceed what it has left. */
export function checkLimits(host: Host, { name, resources }: ClusterSpec): void {
  const lack = resources && shortfall(hostCapacity(host, name), resources, promisedTo(host.layout, name));
  if (lack) throw new BatonError('NoRoom', `resources: host ${hostName(host.layout, host.config)} ${lack}`);
}
